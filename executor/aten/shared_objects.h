// Getting LibTorch's own libraries into this process.
#pragma once

#include <string>

#include "executor/aten/libtorch.h"

namespace tuneyard::aten {

/// Returns the back end whose GPUs it may be able to use: "cuda", "hip" or nothing. Throws Error.
std::string load_libraries(const Installation& installation);

}  // namespace tuneyard::aten
