// Tensors in host memory.
#pragma once

#include <cstddef>
#include <memory>

#include "ir/kernel.h"

namespace tuneyard {

/// A view of elements. Copies share them, and `owner`, if set, keeps them alive.
struct Tensor {
  ScalarType type = ScalarType::Float32;
  Shape shape;
  Shape strides;  ///< In elements; any sign.
  std::byte* data = nullptr;
  std::shared_ptr<void> owner;

  /// Uninitialised, and aligned to a cache line. Throws Error if there is no memory for it.
  static Tensor allocate(const TensorInfo& info);
  static Tensor allocate(ScalarType type, const Shape& shape);

  std::byte* address(const Shape& position) const;
  Scalar get(const Shape& position) const { return load_scalar(address(position), type); }
  void set(const Shape& position, Scalar value) const {
    store_scalar(address(position), type, value);
  }
};

/// Between tensors of one type and shape.
void copy_elements(const Tensor& from, const Tensor& to);

/// The position of the element that is number `element` in row-major order.
Shape position_of(int64_t element, const Shape& shape);

}  // namespace tuneyard
