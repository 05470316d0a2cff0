// The rest of a stage's schedule, once the cost model has picked a register tile.
#pragma once

#include <vector>

#include "kernels/cpu/schedule.h"
#include "kernels/cpu/target.h"

namespace tuneyard::cpu {

struct RankedSchedule {
  StageSchedule schedule;
  double cycles = 0;  ///< On one thread.
};

/// Settles loop order, cache tiles, unrolling and threads. `limits` are as for `rank_schedules`.
void arrange(RankedSchedule& ranked, const Stage& stage, const std::vector<TensorInfo>& buffers,
             const Shape& limits, const Target& target);

/// What unrolls the short innermost loops, such as a filter's, whole.
int64_t whole_unroll(const Stage& stage, const StageSchedule& schedule);

/// How many threads so much work is worth waking.
int64_t threads_for(double cycles, const Target& target);

}  // namespace tuneyard::cpu
