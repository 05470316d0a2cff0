// How NVRTC and hipRTC are asked to build source that was written for nvcc and hipcc.
#pragma once

#include <string>
#include <vector>

#include "kernels/gpu/target.h"
#include "support/files.h"

namespace tuneyard::templates {

/// `own` are the template's. `library` is the compiler's file, beside which are its headers.
std::vector<std::string> gpu_flags(const gpu::Target& target, const Path& library,
                                   const std::vector<std::string>& own);

}  // namespace tuneyard::templates
