// NVRTC and hipRTC have no system headers, which nvcc and hipcc take for granted.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernels/gpu/target.h"
#include "support/files.h"

namespace tuneyard::templates {

/// What those two compilers let a source use with no include, such as INFINITY and INT_MAX.
inline constexpr const char* kImplicitHeader = "tuneyard_implicit.h";

/// By name: that one, and those that kernels include out of habit.
std::map<std::string, std::string> shim_headers();

/// How NVRTC and hipRTC are asked to build source that was written for nvcc and hipcc.
/// `own` are the template's. `library` is the compiler's file, beside which are its headers.
std::vector<std::string> gpu_flags(const gpu::Target& target, const Path& library,
                                   const std::vector<std::string>& own);

}  // namespace tuneyard::templates
