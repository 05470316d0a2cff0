// Getting LibTorch's own libraries into this process.
#pragma once

#include <optional>
#include <string>

#include "executor/aten/libtorch.h"

namespace tuneyard::aten {

/// The loaded library whose file's name starts so.
std::optional<Path> loaded_library(std::string_view name);

/// Returns the back end whose GPUs it may be able to use: "cuda", "hip" or nothing. Throws Error.
std::string load_libraries(const Installation& installation);

}  // namespace tuneyard::aten
