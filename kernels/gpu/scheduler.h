#pragma once

#include "kernels/gpu/lowered.h"
#include "kernels/gpu/schedule.h"
#include "kernels/nest.h"

namespace tuneyard::gpu {

/// A launch for each run of stages, and one more for a reduction that is split. `schedule` must be
/// within the limits.
nest::Nest build_nest(const Lowered& lowered, const Schedule& schedule);

}  // namespace tuneyard::gpu
