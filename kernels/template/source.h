// The text that is compiled for a template's configuration: its defines, the user's source, and
// what a worker needs to call it.
#pragma once

#include <string>

#include "ir/template/template.h"
#include "kernels/gpu/context.h"

namespace tuneyard::templates {

/// A GPU's binary has its launch as seven 64-bit numbers of this name: the grid, the block, and
/// the bytes of shared memory.
inline constexpr const char* kGeometryName = "tuneyard_geometry";

// These throw InputError if a formula cannot be evaluated.

/// A line for each parameter and each of the template's own defines.
std::string defines_for(const Template& bound, const Configuration& configuration);
gpu::Geometry geometry_of(const Launch& launch, const Configuration& configuration);
/// C exports what generated C does.
std::string source_for(const Template& bound, const Configuration& configuration);

/// With a placeholder for each character that could end a C string or comment.
std::string harmless(std::string text);

}  // namespace tuneyard::templates
