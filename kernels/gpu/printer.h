#pragma once

#include <string>

#include "kernels/gpu/target.h"
#include "kernels/nest.h"

namespace tuneyard::gpu {

/// CUDA or HIP source with a kernel for each phase, and the table that launch_table.h describes.
std::string print_source(nest::Nest nest, const Target& target);

}  // namespace tuneyard::gpu
