// What a schedule may ask of a device and of its compiler.
#pragma once

#include <optional>

#include "kernels/gpu/plan.h"

namespace tuneyard::gpu {

/// Whether the unrolled code is of a size that compiles in seconds.
bool compiles_quickly(const Stage& stage, const StagePlan& plan);

/// The first limit that `schedule` breaks. `knobs` are bound to it, and `naive` to the naive one.
std::optional<Violation> broken_limit(const Lowered& lowered, const Schedule& schedule,
                                      const Knobs& knobs, const Point& naive);

}  // namespace tuneyard::gpu
