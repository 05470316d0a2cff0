// The CPU's options: their space, the points that a search starts from, and those that hints give.
#pragma once

#include <vector>

#include "kernels/cpu/schedule.h"
#include "kernels/cpu/target.h"
#include "kernels/hints.h"

namespace tuneyard::cpu {

/// Whole schedules that should be fast, chosen without measuring. The first is the default, and
/// the others differ from it in fusion or in a stage's vector axis, as places to start a search.
std::vector<Schedule> suggest_schedules(const Fusion& fusion, const Target& target);

/// `fusion` and `target` must outlive it.
KnobSpace<Schedule> option_space(const Fusion& fusion, const Target& target);

/// The legal point that `hints` make of `start`.
Point follow(const Hints& hints, const Point& start, const KnobSpace<Schedule>& options,
             const Fusion& fusion, const Target& target);

}  // namespace tuneyard::cpu
