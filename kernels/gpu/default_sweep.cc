#include <algorithm>
#include <cmath>

#include "kernels/gpu/cost_model.h"
#include "kernels/gpu/limits.h"
#include "kernels/gpu/option_space.h"
#include "kernels/gpu/stage_search.h"

namespace tuneyard::gpu {
namespace {

/// Gives the sweep's products their options, and returns the cycles of all its steps.
double plan_products(const Lowered& lowered, int number, Schedule& schedule) {
  const Target& target = lowered.target;
  SweepSchedule& sweep = schedule.sweeps[number];
  tile::Program program = lowered.online.base;
  lowered.online.insert(number, sweep.blocks, program);
  const tile::Launch& launch = program.launches[0];
  const tile::Dim& swept = launch.dims.back();
  const int64_t wanted = ceil_div(target.multiprocessors, launch.tasks());
  sweep.splits = swept.extent < 1024 ? 1 : std::min(ceil_power_of_two(wanted), swept.extent / 256);
  const std::vector<bool> is_resident = resident_buffers(program, launch);
  LaunchCost cost{{}, resident_bytes(program, launch)};
  if (cost.resident_bytes > target.shared_bytes / 4 * 3) return HUGE_VAL;
  double cycles = 0;
  for (const tile::Operation* operation : operations_in(launch.body)) {
    const int index = operation->schedule;
    if (index == tile::kNoSchedule) continue;
    cost.stages.emplace_back();
    const auto cost_function = [&](const StageSchedule& own) {
      const StagePlan plan = plan_stage(operation->stage, own, lowered.contractions[index],
                                        program.buffers, tile_of(launch, *operation), target);
      if (plan.thread_count > 256 || !compiles_quickly(operation->stage, plan)) return HUGE_VAL;
      StageCost& last = cost.stages.back();
      last = cost_of(operation->stage, plan, program.buffers, is_resident, target);
      last.repeat(real(swept.blocks()) / real(sweep.splits));
      last.windows = launch.tasks() * sweep.splits;
      return cost.fits_comfortably(target) ? cost.cycles(target, {}) : HUGE_VAL;
    };
    schedule.stages[index] =
        rank_schedules(lowered, index, operation->stage, cost_function, 2).front().schedule;
    cycles = cost_function(schedule.stages[index]);
    if (cycles == HUGE_VAL) return cycles;
    sweep.threads = std::max(sweep.threads, floor_power_of_two(cost.stages.back().threads));
  }
  return cycles;
}

}  // namespace

bool plan_sweep(const Lowered& lowered, int number, Schedule& schedule) {
  const tile::OnlineLaunch& online = lowered.online.all[number];
  const std::vector<tile::Dim>& dims = online.launch.dims;
  const int rows = online.matrix_rows(lowered.buffers);
  const std::vector<Shape> choices = rows != tile::kNoDim
                                         ? std::vector<Shape>{{64, 64}, {32, 64}, {16, 64}, {4, 32}}
                                     : online.has_products ? std::vector<Shape>{{1, 128}}
                                                           : std::vector<Shape>{{1, 4096}};
  const Schedule start = schedule;
  double least = HUGE_VAL;
  Shape before;
  for (const Shape& sizes : choices) {
    Schedule tried = start;
    SweepSchedule& sweep = tried.sweeps[number];
    sweep.threads = online.has_products ? 128 : 256;
    if (rows != tile::kNoDim) sweep.blocks[rows] = std::min(sizes[0], dims[rows].extent);
    sweep.blocks.back() = std::min(sizes[1], dims.back().extent);
    if (std::exchange(before, sweep.blocks) == sweep.blocks || (sizes[0] == 4 && least < HUGE_VAL))
      continue;
    if (const double cycles = plan_products(lowered, number, tried); cycles < least) {
      least = cycles;
      schedule = std::move(tried);
    }
  }
  if (least == HUGE_VAL) return false;
  // Apart, the scores take memory for all of the keys, which only a small kernel can afford.
  const bool is_small = lowered.online.base.varying.empty() &&
                        schedule.sweeps[number].splits == 1 &&
                        !outgrows_cache(plan_program(lowered, schedule).program, lowered.target);
  if (online.has_products && !is_small) return true;
  Schedule swept = schedule;
  swept.sweeps[number].is_used = true;
  return total_cycles(launches_of(lowered, swept), lowered.target, {}) <
         total_cycles(launches_of(lowered, schedule), lowered.target, {});
}

}  // namespace tuneyard::gpu
