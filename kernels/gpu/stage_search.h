// Finds good schedules for one stage by the cost model: a few plain ideas, each improved a step at
// a time.
#pragma once

#include <functional>
#include <vector>

#include "kernels/gpu/lowered.h"
#include "kernels/gpu/schedule.h"

namespace tuneyard::gpu {

struct RankedSchedule {
  StageSchedule schedule;
  double cycles = 0;
};

/// The predicted cycles, or infinity.
using CostFunction = std::function<double(const StageSchedule&)>;

/// The best `count` ideas for stage `index`, the best first. `stage` is that stage after fusion.
std::vector<RankedSchedule> rank_schedules(const Lowered& lowered, int index, const Stage& stage,
                                           const CostFunction& cost_function, size_t count);

}  // namespace tuneyard::gpu
