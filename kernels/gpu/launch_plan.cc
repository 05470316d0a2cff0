#include "kernels/gpu/launch_plan.h"

#include <algorithm>
#include <numeric>

#include "kernels/tile/passes.h"

namespace tuneyard::gpu {
namespace {

/// HIP counts a launch's threads in 32 bits. With more tasks than this, blocks take several.
constexpr int64_t kMostBlocks = int64_t{1} << 21;

/// For a stage that adds up the parts of a split reduction, or does the ends of aligned rows.
StageSchedule small_schedule(const Stage& stage) {
  StageSchedule schedule = StageSchedule::naive(stage);
  schedule.read_only = true;
  if (!stage.reduction) return schedule;
  schedule.threads.back() = std::clamp<int64_t>(256 / product(schedule.threads), 1, 256);
  schedule.unroll = 8;
  return schedule;
}

/// The parts of a reduction go slowest, and else the order is that of the first operation's axes.
void number_tasks(tile::Launch& launch, const StageSchedule& lead) {
  std::vector<int> order(launch.dims.size());
  std::iota(order.begin(), order.end(), 0);
  const tile::Operation& first = launch.first();
  const auto rank_of = [&](int dim) {
    const auto axis = static_cast<int>(std::ranges::find(first.dims, dim) - first.dims.begin());
    return std::tuple(axis < first.stage.rank, axis == lead.grid_inner, axis);
  };
  if (!launch.sweep) std::ranges::sort(order, {}, rank_of);
  tile::order_blocks(launch, order, lead.group);
  const int64_t blocks = std::min(ceil_div(launch.tasks(), lead.windows_per_block), kMostBlocks);
  if (blocks < launch.tasks()) launch.workers = blocks;
}

class ProgramPlanner {
 public:
  ProgramPlanner(const Lowered& lowered, const Schedule& schedule)
      : lowered_(lowered), schedule_(schedule), program_(schedule.program(lowered.online)) {}

  ProgramPlan run() {
    for (int index = 0; index < lowered_.fusion.stage_count(); ++index) {
      const StageSchedule& own = schedule_.stages[index];
      if (own.aligns_rows && !own.matrix) tile::align_rows(program_, index, kVectorBytes);
    }
    keep_in_shared_memory(program_, lowered_.target);
    std::vector<LaunchPlan> plans;
    for (int index = 0; index < count_of(program_.launches); ++index) {
      plans.push_back(program_.launches[index].is_lone() ? plan_lone(index)
                                                         : plan_joined(program_.launches[index]));
      number_tasks(program_.launches[index], plans.back().lead);
    }
    return {std::move(program_), std::move(plans)};
  }

 private:
  StagePlan plan(const tile::Operation& operation, const StageSchedule& schedule,
                 const Shape& window) const {
    const bool has_options = operation.schedule != tile::kNoSchedule;
    return plan_stage(operation.stage, schedule,
                      has_options ? lowered_.contractions[operation.schedule] : std::nullopt,
                      program_.buffers, window, lowered_.target);
  }

  /// A block takes one tile, or a part of its reduction.
  LaunchPlan plan_lone(int index) {
    tile::Launch& launch = program_.launches[index];
    const tile::Operation& operation = launch.first();
    const Stage& stage = operation.stage;
    LaunchPlan result{operation.schedule == tile::kNoSchedule
                          ? small_schedule(stage)
                          : schedule_.stages[operation.schedule]};
    const StagePlan& own =
        result.stages.emplace_back(plan(operation, result.lead, lone_window(stage)));
    for (int axis = 0; axis < stage.rank; ++axis)
      launch.dims[axis].block = launch.dims[axis].span = own.window[axis];
    if (const int cut = stage.longest_reduced_axis(); own.splits > 1)
      tile::split_reduction(program_, index, cut, own.window[cut]);
    return result;
  }

  LaunchPlan plan_joined(const tile::Launch& launch) const {
    const std::vector<const tile::Operation*> operations = operations_in(launch.body);
    LaunchPlan result{.lead = {.read_only = true},
                      .resident_bytes = resident_bytes(program_, launch)};
    int64_t threads = lowered_.target.warp;
    if (launch.sweep) {
      threads = schedule_.sweeps[launch.sweep->number].threads;
    } else {
      const auto has_options = [](const tile::Operation* each) {
        return each->schedule != tile::kNoSchedule;
      };
      result.lead = schedule_.stages[(*std::ranges::find_if(operations, has_options))->schedule];
    }
    for (const tile::Operation* each : operations) {
      const Shape window = tile_of(launch, *each);
      const StageSchedule own = each->schedule == tile::kNoSchedule
                                    ? plain_schedule(each->stage, program_.buffers, window, threads)
                                    : schedule_.stages[each->schedule];
      result.stages.push_back(plan(*each, own, window));
      // NVIDIA's compiler is free to put off a read-only load, which undoes fetching ahead.
      if (launch.sweep && result.stages.back().copies > 1) result.lead.read_only = false;
    }
    return result;
  }

  const Lowered& lowered_;
  const Schedule& schedule_;
  tile::Program program_;
};

}  // namespace

int64_t LaunchPlan::threads(const Target& target) const {
  const auto most = std::ranges::max_element(stages, {}, &StagePlan::thread_count);
  return round_up(std::min<int64_t>(most->thread_count, INT32_MAX), target.warp);
}

int64_t LaunchPlan::shared_bytes() const {
  return resident_bytes +
         std::ranges::max_element(stages, {}, &StagePlan::shared_bytes)->shared_bytes();
}

ProgramPlan plan_program(const Lowered& lowered, const Schedule& schedule) {
  return ProgramPlanner(lowered, schedule).run();
}

void keep_in_shared_memory(tile::Program& program, const Target& target) {
  tile::keep_local(program, target.shared_bytes / 4 * 3, kVectorBytes);
}

int64_t resident_bytes(const tile::Program& program, const tile::Launch& launch) {
  int64_t bytes = 0;
  for (const auto& local : launch.locals) {
    const int64_t own = std::min<int64_t>(tile_of(program, launch, local.first).bytes(), INT32_MAX);
    bytes += round_up(own, kVectorBytes);
  }
  return bytes;
}

StageSchedule plain_schedule(const Stage& stage, const std::vector<TensorInfo>& buffers,
                             const Shape& tile, int64_t threads) {
  StageSchedule schedule = StageSchedule::naive(stage);
  std::ranges::fill(schedule.threads, 1);
  std::vector<ExprPtr> accesses = reads_in(stage.value);
  accesses.push_back(stage.target(buffers));
  const ExprPtr main = std::ranges::max(
      accesses, {}, [](const ExprPtr& read) { return std::popcount(read->indices); });
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    const bool is_contiguous = stride_along(main, axis, buffers[main->id].strides) == 1;
    if (tile[axis] > 1 && (is_contiguous || schedule.lane_axis == kNoAxis))
      schedule.lane_axis = axis;
    if (tile[axis] > 1 && is_contiguous) break;
  }
  const int lanes = schedule.lane_axis;
  if (lanes == kNoAxis) return schedule;
  // Eight threads cover the banks once, and the fewer share a row the fewer shuffles it takes.
  const int64_t rows = lanes < stage.rank ? 1 : product({tile.begin(), tile.begin() + stage.rank});
  const int64_t sharing = floor_power_of_two(std::max<int64_t>(threads / rows, 8));
  if (stage.value->size < 100 && tile[lanes] >= 4 * std::min<int64_t>(sharing, 16)) {
    schedule.vector = std::min(kVectorBytes / bytes_of(buffers[main->id].type), int64_t{8});
    schedule.registers[lanes] = schedule.vector;
    schedule.unroll = 2;
  }
  schedule.threads[lanes] =
      std::min(sharing, ceil_power_of_two(ceil_div(tile[lanes], schedule.vector)));
  for (int axis = stage.rank - 1; axis >= 0; --axis) {
    if (axis == lanes) continue;
    schedule.threads[axis] =
        std::clamp<int64_t>(threads / product(schedule.threads), 1, ceil_power_of_two(tile[axis]));
  }
  return schedule;
}

}  // namespace tuneyard::gpu
