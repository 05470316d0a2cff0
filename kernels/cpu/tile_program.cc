// The tile program for a CPU's schedule: its launches are cut into tasks for the threads.
#include <algorithm>

#include "kernels/cpu/codegen.h"
#include "kernels/cpu/cost_model.h"
#include "kernels/cpu/limits.h"
#include "kernels/cpu/tiling.h"
#include "kernels/tile/passes.h"

namespace tuneyard::cpu {
namespace {

int64_t tasks_for(int64_t threads, int64_t tasks_per_thread) {
  return threads == 1 ? 1 : threads * tasks_per_thread;
}

Shape extents_in(const tile::Launch& launch) {
  Shape extents(launch.dims.size());
  std::ranges::transform(launch.dims, extents.begin(), &tile::Dim::extent);
  return extents;
}

/// Each task has one block, which is the operation's to tile.
void share_out_lone(tile::Program& program, int index, const StageSchedule& schedule) {
  tile::Launch& launch = program.launches[index];
  const Stage& stage = launch.first().stage;
  const Shape tile = register_tile(stage, schedule);
  Shape grains = tile;
  std::fill(grains.begin() + stage.rank, grains.end(), 0);
  const int64_t tasks = tasks_for(schedule.threads, schedule.tasks_per_thread);
  const TaskGrid grid(stage.extents, grains, ceil_div(tasks, schedule.splits),
                      schedule.spread_axis);
  for (int axis = 0; axis < stage.rank; ++axis)
    launch.dims[axis].block = launch.dims[axis].span = grid.chunks()[axis];
  launch.workers = schedule.threads;
  if (schedule.splits == 1) return;
  const int axis = stage.longest_reduced_axis();
  tile::split_reduction(program, index, axis,
                        round_up(ceil_div(stage.extents[axis], schedule.splits), tile[axis]));
}

/// Each task loops over several blocks of the first `count` dims.
void share_out_blocks(tile::Launch& launch, int count, int64_t threads, int64_t tasks,
                      int first_dim) {
  Shape grains(launch.dims.size());
  for (int dim = 0; dim < count; ++dim) grains[dim] = launch.dims[dim].block;
  const TaskGrid grid(extents_in(launch), grains, tasks, first_dim);
  tile::Loop loop;
  for (int dim = 0; dim < count; ++dim) {
    tile::Dim& cut = launch.dims[dim];
    cut.span = grid.chunks()[dim];
    if (cut.block < std::min(cut.span, cut.extent)) loop.dims.push_back(dim);
  }
  launch.workers = threads;
  if (loop.dims.empty()) return;
  loop.body = std::move(launch.body);
  launch.body = {{std::move(loop)}};
}

/// The axis along which most elements lie next to each other, apart from `other`.
int contiguous_axis_of(const std::vector<Access>& accesses, const Shape& tile, int other) {
  int best = kNoAxis;
  double most = 0;
  for (int axis = 0; axis < count_of(tile); ++axis) {
    double elements = 0;
    for (const Access& access : accesses) {
      double size = access.strides[axis] == 1 && tile[axis] > 1 && axis != other ? 1 : 0;
      for (int each = 0; each < count_of(tile); ++each)
        size *= access.read->uses(each) ? real(tile[each]) : 1;
      elements += size;
    }
    if (elements > most) std::tie(best, most) = std::pair(axis, elements);
  }
  return best;
}

/// Sets which dimension of a sweep's locals is innermost.
void lay_out_locals(tile::Launch& sweep, bool has_rows_innermost) {
  int longest = tile::kNoDim;
  for (int dim = 0; dim < sweep.sweep->dim && has_rows_innermost; ++dim) {
    if (longest == tile::kNoDim || sweep.dims[dim].block >= sweep.dims[longest].block)
      longest = dim;
  }
  if (longest == tile::kNoDim) return;
  for (auto& [buffer, local] : sweep.locals) {
    const auto place = std::ranges::find(local.dims, longest);
    if (place != local.dims.end()) local.fastest = static_cast<int>(place - local.dims.begin());
  }
}

}  // namespace

tile::Program tile_program(const Lowered& lowered, const Schedule& schedule) {
  tile::Program program = schedule.program(lowered.online);
  tile::keep_local(program);
  for (int index = 0; index < count_of(program.launches); ++index) {
    tile::Launch& launch = program.launches[index];
    const tile::Operation& first = launch.first();
    if (launch.sweep) {
      const SweepSchedule& sweep = schedule.sweeps[launch.sweep->number];
      const int swept = launch.sweep->dim;
      const int64_t tasks = tasks_for(sweep.threads, sweep.tasks_per_thread);
      lay_out_locals(launch, sweep.has_rows_innermost);
      share_out_blocks(launch, swept, sweep.threads, ceil_div(tasks, launch.dims[swept].parts()),
                       0);
    } else if (!launch.is_lone()) {
      const StageSchedule& lead = schedule.stages[first.schedule];
      share_out_blocks(launch, count_of(launch.dims), lead.threads,
                       tasks_for(lead.threads, lead.tasks_per_thread),
                       lead.spread_axis == kNoAxis ? 0 : std::max(first.dims[lead.spread_axis], 0));
    } else if (first.schedule != tile::kNoSchedule) {
      share_out_lone(program, index, schedule.stages[first.schedule]);
    } else {
      StageSchedule combining =
          plain_schedule(first.stage, program.buffers, first.stage.extents, lowered.target);
      combining.threads = std::min(program.launches[index - 1].workers,
                                   threads_for(real(product(first.stage.extents)), lowered.target));
      share_out_lone(program, index, combining);
    }
  }
  return program;
}

tile::Program sweep_alone(const Lowered& lowered, int number, const SweepSchedule& sweep) {
  tile::Program program = lowered.online.base;
  lowered.online.insert(number, sweep.blocks, program);
  lay_out_locals(program.launches[0], sweep.has_rows_innermost);
  return program;
}

std::vector<TensorInfo> buffers_in(const tile::Program& program, const tile::Launch& launch) {
  std::vector<TensorInfo> buffers = program.buffers;
  for (const auto& local : launch.locals)
    buffers[local.first] = tile_of(program, launch, local.first);
  return buffers;
}

StageSchedule plain_schedule(const Stage& stage, const std::vector<TensorInfo>& buffers,
                             const Shape& tile, const Target& target) {
  std::vector<Access> accesses = Profile(stage, stage.value, buffers).accesses;
  accesses.push_back(Profile(stage, stage.target(buffers), buffers).accesses[0]);
  StageSchedule schedule = StageSchedule::naive(stage);
  const int axis = contiguous_axis_of(accesses, tile, kNoAxis);
  if (axis == kNoAxis) return schedule;
  schedule.vector_axis = axis;
  schedule.vector_bits = vector_bits_for(stage, tile[axis], target);
  const int lanes = lanes_of(stage, schedule.vector_bits);
  std::erase_if(accesses, [&](const Access& access) { return !access.read->uses(axis); });
  const int across = stage.reduction ? kNoAxis : contiguous_axis_of(accesses, tile, axis);
  // Independent accumulators, or a square to transpose.
  int64_t& count = schedule.registers[across == kNoAxis ? axis : across];
  count = across == kNoAxis
              ? std::min<int64_t>(stage.reduction ? 4 : 2, ceil_div(tile[axis], lanes))
              : std::min<int64_t>(lanes, tile[across]);
  while (count > 1 && !compiles_quickly(stage, schedule, buffers)) count /= 2;
  if (!compiles_quickly(stage, schedule, buffers)) schedule.vector_axis = kNoAxis;
  return schedule;
}

}  // namespace tuneyard::cpu
