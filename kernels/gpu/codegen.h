// From a schedule to a loop nest, and from that to CUDA or HIP.
#pragma once

#include <string>

#include "kernels/gpu/lowered.h"
#include "kernels/gpu/schedule.h"
#include "kernels/gpu/target.h"
#include "kernels/nest.h"

namespace tuneyard::gpu {

/// A launch for each run of stages, and one more for a reduction that is split. `schedule` must be
/// within the limits.
nest::Nest build_nest(const Lowered& lowered, const Schedule& schedule);

/// CUDA or HIP source with a kernel for each phase, and the table that module.h describes.
std::string print_source(nest::Nest nest, const Target& target);

}  // namespace tuneyard::gpu
