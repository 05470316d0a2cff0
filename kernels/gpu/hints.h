#pragma once

#include "kernels/gpu/lowered.h"
#include "kernels/gpu/schedule.h"
#include "kernels/hints.h"

namespace tuneyard::gpu {

/// The legal point that `hints` make of `start`.
Point follow(const Hints& hints, const Point& start, const KnobSpace<Schedule>& options,
             const Lowered& lowered);

}  // namespace tuneyard::gpu
