// A caller's tensor as a kernel's argument, and what is required of it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "ir/tensor.h"

namespace tuneyard {

/// A view that owns nothing, so that it costs a call no allocation.
struct Argument {
  ScalarType type = ScalarType::Float32;
  std::span<const int64_t> shape;
  const int64_t* strides = nullptr;  ///< In elements; null for dense and row-major.
  std::byte* data = nullptr;
  bool is_on_gpu = false;

  /// `tensor` must outlive it.
  static Argument of(const Tensor& tensor);
  Tensor tensor() const;

  int64_t stride(size_t axis) const;
  bool has_strides_of(const TensorInfo& info) const;
  bool is_aligned_to(int64_t bytes) const { return reinterpret_cast<uintptr_t>(data) % bytes == 0; }
};

/// From a tensor's lowest byte to beyond its highest.
struct ByteRange {
  const std::byte* begin = nullptr;
  const std::byte* end = nullptr;

  /// `strides` is in elements, or null for dense and row-major.
  static ByteRange of(const std::byte* data, std::span<const int64_t> shape, const int64_t* strides,
                      int64_t element_bytes);
  bool overlaps(const ByteRange& other) const {
    return std::max(begin, other.begin) < std::min(end, other.end);
  }
};

/// False only if every element is sure to have an address of its own.
bool may_repeat_elements(const Shape& shape, const Shape& strides);

// These take the inputs, then the outputs, and throw InputError.

/// Refuses whatever could make the kernel touch memory that is not its arguments'.
void check_forms(const Kernel& kernel, std::span<const Argument> arguments);
/// Refuses an output that shares memory with another argument, or with itself.
void check_overlaps(const Kernel& kernel, std::span<const Argument> arguments);

}  // namespace tuneyard
