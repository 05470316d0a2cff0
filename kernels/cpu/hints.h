#pragma once

#include "kernels/cpu/schedule.h"
#include "kernels/cpu/target.h"
#include "kernels/hints.h"

namespace tuneyard::cpu {

/// The legal point that `hints` make of `start`.
Point follow(const Hints& hints, const Point& start, const KnobSpace<Schedule>& options,
             const Fusion& fusion, const Target& target);

}  // namespace tuneyard::cpu
