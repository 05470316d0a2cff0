#include <algorithm>

#include "kernels/cpu/codegen.h"
#include "kernels/cpu/cost_model.h"
#include "kernels/cpu/limits.h"
#include "kernels/cpu/option_space.h"

namespace tuneyard::cpu {

// With vectors across the rows, a maximum or a sum needs no shuffle, and keys and values are only
// broadcast, so they need no packing. The tiles of one step then fit in the first cache.
bool plan_sweep(const Lowered& lowered, int number, Schedule& schedule) {
  constexpr int64_t kKeys = 96;
  const Target& target = lowered.target;
  // Whole register tiles, of two or three vectors, or else of four.
  const int64_t most_rows = target.isa.vector_registers > 16 ? 64 : 48;
  const tile::OnlineLaunch& online = lowered.online.all[number];
  const std::vector<tile::Dim>& dims = online.launch.dims;
  SweepSchedule& sweep = schedule.sweeps[number];
  const int rows = online.matrix_rows(lowered.online.base.buffers);
  if (rows != tile::kNoDim) sweep.blocks[rows] = std::min(most_rows, dims[rows].extent);
  sweep.has_rows_innermost =
      rows != tile::kNoDim && sweep.blocks[rows] >= target.isa.vector_bits / 32;
  const int64_t keys = sweep.has_rows_innermost ? kKeys : online.has_products ? 256 : 2048;
  sweep.blocks.back() = std::min(keys, dims.back().extent);

  const tile::Program program = sweep_alone(lowered, number, sweep);
  const tile::Launch& launch = program.launches[0];
  const std::vector<TensorInfo> buffers = buffers_in(program, launch);
  // All rows use a block of keys once it is fetched, so the size of the whole makes no one wait.
  Target cached = target;
  if (sweep.has_rows_innermost) cached.l2_bytes = int64_t{1} << 40;
  double cycles = 0;
  for (const tile::Operation* operation : operations_in(launch.body)) {
    if (operation->schedule == tile::kNoSchedule) {
      cycles += real(product(operation->stage.extents)) / 4;
      continue;
    }
    std::vector<RankedSchedule> ranked =
        rank_schedules(operation->stage, buffers, tile_of(launch, *operation), cached);
    // The cost model does not see what other vectors would cost the operations around this one.
    std::ranges::stable_partition(ranked, [&](const RankedSchedule& each) {
      const int axis = each.schedule.vector_axis;
      return sweep.has_rows_innermost && axis != kNoAxis && operation->dims[axis] == rows;
    });
    const RankedSchedule& best = ranked.front();
    StageSchedule& own = schedule.stages[operation->schedule] = best.schedule;
    // Widening one element at a time would take longer than its products.
    for (size_t i = 0; i < own.packing.size(); ++i) {
      if (is_16_bit_float(buffers[operation->stage.operands[i]->id].type))
        own.packing[i] = std::max(own.packing[i], Packing::Tile);
    }
    StageSchedule unrolled = own;
    unrolled.unroll = std::max<int64_t>(own.unroll, 2);
    if (compiles_quickly(operation->stage, unrolled, buffers)) own = unrolled;
    cycles += best.cycles;
  }
  sweep.threads = threads_for(cycles, target);
  // Under a mask, tasks differ in length.
  sweep.tasks_per_thread = launch.sweep->unmasked.empty() ? 1 : 16;
  sweep.splits = ceil_power_of_two(ceil_div(sweep.threads, launch.tasks()));
  return sweep.has_rows_innermost && dims.back().extent > kKeys;
}

}  // namespace tuneyard::cpu
