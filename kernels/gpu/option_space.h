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

/// As `suggest_schedules`, for a kernel whose extents vary. They are chosen for `typical`, which
/// is the same kernel with narrower bounds.
std::vector<Schedule> suggest_for_typical(const Lowered& lowered, const Lowered& typical);
/// A split's parts have one length in all calls. So many of the widest extent are as long as
/// `splits` of the typical one.
int64_t splits_at_widest(int64_t splits, int64_t typical, int64_t widest);

/// `lowered` must outlive it. With `typical`, the suggestions are for that.
KnobSpace<Schedule> option_space(const Lowered& lowered, const Lowered* typical = nullptr);

/// The legal point that `hints` make of `start`.
Point follow(const Hints& hints, const Point& start, const KnobSpace<Schedule>& options,
             const Lowered& lowered);

}  // namespace tuneyard::gpu
