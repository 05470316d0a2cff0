// What differs between CUDA and HIP source. Both are written without includes.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/gpu/target.h"

namespace tuneyard::gpu {

struct Dialect {
  /// Defines the vectors u32x2, u32x4 and f32x4, which braces initialise.
  std::string_view vector_types;
  /// What follows a vector's name to pick one of its lanes.
  std::array<std::string_view, 4> lanes;
  /// The definition of a helper that generated code calls, or "" if it is the same for all
  /// vendors. See helpers.cc for their names.
  std::string (*helper)(std::string_view name, const Target& target);
  /// The flags that generated code relies on.
  std::vector<std::string> (*flags)(const Target& target);
};

const Dialect& dialect_of(const Target& target);

}  // namespace tuneyard::gpu

namespace tuneyard::cuda {
const gpu::Dialect& dialect();
}  // namespace tuneyard::cuda

namespace tuneyard::hip {
const gpu::Dialect& dialect();
}  // namespace tuneyard::hip
