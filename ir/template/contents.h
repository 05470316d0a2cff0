// Fills an array as a template says.
#pragma once

#include "ir/template/template.h"
#include "ir/tensor.h"

namespace tuneyard::templates {

/// Throws InputError, also if the type cannot hold it.
Scalar element_of(const Formula& formula, int64_t element, ScalarType type);

/// Writes stated `contents` to `data`. Throws InputError if a file does not suit `tensor`, or did
/// not travel with the template and is not the same on this machine.
void fill(const Template& bound, const Contents& contents, const TensorInfo& tensor,
          std::byte* data);

/// Throws what `fill` would for any of its files. `interface` has the arguments' tensors.
void check_files(const Template& bound, const Kernel& interface);

}  // namespace tuneyard::templates
