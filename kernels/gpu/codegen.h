// From a tile program to a loop nest, and from that to CUDA or HIP.
#pragma once

#include <string>

#include "kernels/gpu/launch_plan.h"
#include "kernels/nest.h"

namespace tuneyard::gpu {

/// The schedule behind `plan` must be within the limits.
nest::Nest build_nest(const ProgramPlan& plan, const Target& target);

/// CUDA or HIP source with a kernel for each phase, and the table that module.h describes.
/// `nest` was built from `program`.
std::string print_source(nest::Nest nest, const tile::Program& program, const Target& target);

}  // namespace tuneyard::gpu
