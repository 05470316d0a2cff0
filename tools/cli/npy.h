// NumPy's .npy files, of versions 1 to 3, in either byte order and either axis order.
#pragma once

#include "ir/tensor.h"
#include "support/files.h"

namespace tuneyard::cli {

/// Dense and row-major. Two-byte opaque elements, as ml_dtypes saves them, are bfloat16. Throws
/// InputError.
Tensor read_npy(const Path& path);

/// `tensor` must be dense and row-major. NumPy has no bfloat16, so that is written as float32,
/// which holds it exactly. Throws Error.
void write_npy(const Path& path, const Tensor& tensor);

/// A dense copy with each element converted.
Tensor converted(const Tensor& tensor, ScalarType type);

}  // namespace tuneyard::cli
