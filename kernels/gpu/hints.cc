#include "kernels/gpu/launch_plan.h"
#include "kernels/gpu/option_space.h"

namespace tuneyard::gpu {
namespace {

constexpr int64_t kUsualThreads = 256;
constexpr int64_t kUsualSteps = 16;

void spread(const Hints& hints, const Stage& stage, StageSchedule& schedule) {
  if (hints.threads.empty() && hints.tile.empty()) return;
  std::ranges::fill(schedule.threads, 1);
  const std::vector<int> axes = stage.parallel_axes();
  int64_t left = kUsualThreads;
  for (int i = 0; i < count_of(axes); ++i) {
    const int axis = axes[axes.size() - 1 - i];
    const std::optional<int64_t> tile = hints.tile_along(stage, axis);
    int64_t& threads = schedule.threads[axis];
    if (hints.threads.empty()) {
      threads = std::min(left, ceil_power_of_two(tile.value_or(stage.extents[axis])));
      left /= threads;
    } else if (i < count_of(hints.threads)) {
      threads = hints.threads[i];
    }
    if (tile) schedule.registers[axis] = ceil_div(*tile, threads);
  }
}

void tile_registers(bool wanted, const Stage& stage, StageSchedule& schedule) {
  if (!wanted) std::ranges::fill(schedule.registers, 1);
  if (!wanted || product(schedule.registers) > 1) return;
  const std::vector<int> axes = stage.parallel_axes();
  for (int i = std::max(count_of(axes) - 2, 0); i < count_of(axes); ++i)
    schedule.registers[axes[i]] = 2;
}

void stage_operands(const Hints& hints, const Stage& stage, StageSchedule& schedule) {
  for (Staging& staging : schedule.staging) {
    if (hints.stages_operands == false) staging = Staging::None;
    if (hints.stages_operands == true && staging == Staging::None) staging = Staging::Direct;
  }
  const int longest = stage.longest_reduced_axis();
  if (hints.stages_operands == true && longest != kNoAxis && product(schedule.steps) == 1)
    schedule.steps[longest] = kUsualSteps;
  for (const int axis : stage.reduced_axes())
    schedule.steps[axis] = hints.tile_along(stage, axis).value_or(schedule.steps[axis]);
  schedule.double_buffer = hints.unrolls_copies.value_or(schedule.double_buffer);
  if (hints.unrolls_copies == false) schedule.is_async = false;
}

/// Makes it need less shared memory, if it can.
bool economise(StageSchedule& schedule) {
  if (std::exchange(schedule.is_async, false) || std::exchange(schedule.double_buffer, false))
    return true;
  int64_t& steps = schedule.matrix ? schedule.depth : *std::ranges::max_element(schedule.steps);
  if (steps > 1) {
    steps = ceil_power_of_two(steps) / 2;
    return true;
  }
  if (std::exchange(schedule.matrix, false)) return true;
  const auto staged =
      std::ranges::find_if(schedule.staging, [](Staging each) { return each != Staging::None; });
  if (staged == schedule.staging.end()) return false;
  *staged = Staging::None;
  return true;
}

/// For the wishes that depend on what the rest comes to. `schedule` is legal.
void fit_launches(const Hints& hints, const Lowered& lowered, Schedule& schedule) {
  for (bool has_shrunk = hints.most_shared_bytes.has_value(); std::exchange(has_shrunk, false);) {
    const auto [program, plans] = plan_program(lowered, schedule);
    for (size_t i = 0; i < plans.size(); ++i) {
      if (plans[i].shared_bytes() <= *hints.most_shared_bytes) continue;
      const tile::Launch& launch = program.launches[i];
      if (launch.sweep)
        has_shrunk |= std::exchange(schedule.sweeps[launch.sweep->number].is_used, false);
      for (const tile::Operation* operation : operations_in(launch.body)) {
        if (operation->schedule == tile::kNoSchedule) continue;
        StageSchedule& stage = schedule.stages[operation->schedule];
        has_shrunk |= !stage.steps.empty() && economise(stage);
      }
    }
  }
  if (hints.blocks.empty()) return;
  const ProgramPlan plan = plan_program(lowered, schedule);
  for (const tile::Launch& launch : plan.program.launches) {
    if (const int lead = launch.first().schedule; lead != tile::kNoSchedule)
      schedule.stages[lead].windows_per_block = ceil_div(launch.tasks(), product(hints.blocks));
  }
}

}  // namespace

Point follow(const Hints& hints, const Point& start, const KnobSpace<Schedule>& options,
             const Lowered& lowered) {
  const Fusion& fusion = lowered.fusion;
  const Schedule usual = options.schedule_at(options.space().default_point());
  Schedule whole = options.schedule_at(start);
  hints.shape_fusion(fusion, usual, whole);
  for (int index = 0; index < fusion.stage_count(); ++index) {
    const Stage& stage = fusion.pipeline().stages[index];
    StageSchedule& schedule = whole.stages[index];
    spread(hints, stage, schedule);
    if (hints.uses_registers) tile_registers(*hints.uses_registers, stage, schedule);
    stage_operands(hints, stage, schedule);
    schedule.unroll = hints.unroll.value_or(schedule.unroll);
    schedule.read_only = hints.read_only.value_or(schedule.read_only);
    if (hints.matrix_units == true && !schedule.matrix) {
      const StageSchedule& other = usual.stages[index];
      std::tie(schedule.warps, schedule.fragments, schedule.depth) =
          std::tie(other.warps, other.fragments, other.depth);
    }
    schedule.matrix = hints.matrix_units.value_or(schedule.matrix);
  }
  whole = options.schedule_at(options.point_near(whole));
  fit_launches(hints, lowered, whole);
  return options.point_near(whole);
}

}  // namespace tuneyard::gpu
