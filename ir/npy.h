// NumPy's .npy files, of versions 1 to 3, in either byte order and either axis order.
#pragma once

#include "ir/tensor.h"
#include "support/files.h"

namespace tuneyard {

/// Dense and row-major. Two-byte opaque elements, as ml_dtypes saves them, are bfloat16. Throws
/// InputError.
Tensor read_npy(const Path& path);
/// The same for the bytes of the file called `name`.
Tensor parse_npy(std::string bytes, const std::string& name);

/// `tensor`, from the file called `name`, if it has the type of `declared` or is float32 that
/// stands for bfloat16. Throws InputError.
Tensor with_type_of(const TensorInfo& declared, Tensor tensor, const std::string& name);

/// `tensor` must be dense and row-major. NumPy has no bfloat16, so that is written as float32,
/// which holds it exactly. Throws Error.
void write_npy(const Path& path, const Tensor& tensor);

}  // namespace tuneyard
