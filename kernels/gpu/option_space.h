// A GPU's options: their space, the points that a search starts from, and those that hints give.
#pragma once

#include <vector>

#include "kernels/gpu/lowered.h"
#include "kernels/gpu/schedule.h"
#include "kernels/hints.h"

namespace tuneyard::gpu {

/// Schedules that the cost model expects to be fast, the default first.
std::vector<Schedule> suggest_schedules(const Lowered& lowered);
/// Gives `schedule` good options for sweep `number`, and says whether to use it by default.
bool plan_sweep(const Lowered& lowered, int number, Schedule& schedule);

/// `lowered` must outlive it.
KnobSpace<Schedule> option_space(const Lowered& lowered);

/// The legal point that `hints` make of `start`.
Point follow(const Hints& hints, const Point& start, const KnobSpace<Schedule>& options,
             const Lowered& lowered);

}  // namespace tuneyard::gpu
