// NVRTC and hipRTC have no system headers, which nvcc and hipcc take for granted.
#pragma once

#include <map>
#include <string>

namespace tuneyard::templates {

/// What those two compilers let a source use with no include, such as INFINITY and INT_MAX.
inline constexpr const char* kImplicitHeader = "tuneyard_implicit.h";

/// By name: that one, and those that kernels include out of habit.
std::map<std::string, std::string> shim_headers();

}  // namespace tuneyard::templates
