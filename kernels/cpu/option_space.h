// The CPU's options: their space, the points that a search starts from, and those that hints give.
#pragma once

#include <vector>

#include "kernels/cpu/schedule.h"
#include "kernels/cpu/target.h"
#include "kernels/hints.h"

namespace tuneyard::cpu {

/// Whole schedules that should be fast, chosen without measuring. The first is the default, and
/// the others differ from it in fusion or in a stage's vector axis, as places to start a search.
std::vector<Schedule> suggest_schedules(const Lowered& lowered);
/// Gives `schedule` good options for sweep `number`, and says whether to use it by default.
bool plan_sweep(const Lowered& lowered, int number, Schedule& schedule);

/// As `suggest_schedules`, for a kernel whose extents vary. They are chosen for `typical`, which
/// is the same kernel with narrower bounds.
std::vector<Schedule> suggest_for_typical(const Lowered& lowered, const Lowered& typical);

/// `lowered` must outlive it. The first of `suggestions` is the default.
KnobSpace<Schedule> option_space(const Lowered& lowered, const std::vector<Schedule>& suggestions);

/// The legal point that `hints` make of `start`.
Point follow(const Hints& hints, const Point& start, const KnobSpace<Schedule>& options,
             const Lowered& lowered);

}  // namespace tuneyard::cpu
