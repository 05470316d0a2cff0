#include "kernels/cpu/option_space.h"

namespace tuneyard::cpu {
namespace {

// A GPU's blocks become tasks for the cores, and its threads the lanes of a vector.
void share_out(const Hints& hints, const Stage& stage, const Target& target,
               StageSchedule& schedule) {
  if (!hints.blocks.empty()) {
    const int64_t tasks = product(hints.blocks);
    schedule.threads = std::min<int64_t>(tasks, target.threads);
    schedule.tasks_per_thread = tasks / schedule.threads;
    if (tasks == 1) schedule.splits = 1;
  }
  const std::vector<int> axes = stage.parallel_axes();
  if (hints.threads.empty() || axes.empty()) return;
  schedule.vector_axis = hints.threads[0] > 1 ? axes.back() : kNoAxis;
  schedule.vector_bits = ceil_div(hints.threads[0], lanes_of(stage, 128)) * 128;
}

void tile_registers(bool wanted, const Stage& stage, const StageSchedule& usual,
                    StageSchedule& schedule) {
  if (!wanted) std::ranges::fill(schedule.registers, 1);
  if (!wanted || product(schedule.registers) > 1) return;
  schedule.registers = usual.registers;
  const std::vector<int> axes = stage.parallel_axes();
  if (product(schedule.registers) == 1 && !axes.empty()) schedule.registers[axes.back()] = 2;
}

}  // namespace

Point follow(const Hints& hints, const Point& start, const KnobSpace<Schedule>& options,
             const Lowered& lowered) {
  const Fusion& fusion = lowered.fusion;
  const Target& target = lowered.target;
  const Schedule usual = options.schedule_at(options.space().default_point());
  Schedule whole = options.schedule_at(start);
  hints.shape_fusion(fusion, usual, whole);
  for (int index = 0; index < fusion.stage_count(); ++index) {
    const Stage& stage = fusion.pipeline().stages[index];
    StageSchedule& schedule = whole.stages[index];
    for (int axis = 0; axis < stage.axis_count(); ++axis)
      schedule.tiles[axis] = hints.tile_along(stage, axis).value_or(schedule.tiles[axis]);
    share_out(hints, stage, target, schedule);
    schedule.unroll = hints.unroll.value_or(schedule.unroll);
    if (hints.uses_registers)
      tile_registers(*hints.uses_registers, stage, usual.stages[index], schedule);
    for (Packing& packing : schedule.packing) {
      if (hints.stages_operands == false) packing = Packing::None;
      if (hints.stages_operands == true && packing == Packing::None) packing = Packing::Tile;
    }
  }
  return options.point_near(whole);
}

}  // namespace tuneyard::cpu
