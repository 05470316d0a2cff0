// The bridge's devices and values, as LibTorch's.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_strided.h>

#include <algorithm>

#include "executor/aten/module/failures.h"

namespace tuneyard::aten::bridge {

inline at::Device device_of(int number) {
  return number == kCpu ? at::Device(at::kCPU)
                        : at::Device(at::kCUDA, static_cast<c10::DeviceIndex>(number));
}

inline at::ScalarType type_named(const char* name) {
  const auto& types = c10::getStringToDtypeMap();
  const auto found = types.find(name);
  if (found == types.end()) fail("this LibTorch has no type '", name, "'");
  return found->second;
}

/// Makes a value's tensors without the dispatcher, which would cost more than a small operator.
struct Layout {
  Layout(const Value& value, at::Device place)
      : type(type_named(value.type)),
        shape(value.shape.begin(), value.shape.end()),
        strides(value.strides.begin(), value.strides.end()),
        base(value.base),
        offset(value.offset),
        device(place) {
    int64_t last = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) last += (shape[axis] - 1) * strides[axis];
    if (std::ranges::count(shape, 0) == 0) bytes = (last + 1) * c10::elementSize(type);
  }

  at::Tensor over(c10::Storage storage) const {
    at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
        std::move(storage),
        c10::DispatchKeySet(device.is_cpu() ? c10::DispatchKey::CPU : c10::DispatchKey::CUDA),
        c10::scalarTypeToTypeMeta(type));
    tensor.unsafeGetTensorImpl()->set_sizes_and_strides(at::IntArrayRef(shape),
                                                        at::IntArrayRef(strides), offset);
    return tensor;
  }

  at::Tensor borrowing(void* data) const {
    return over(c10::Storage(c10::Storage::use_byte_size_t(), bytes, at::DataPtr(data, device)));
  }

  at::Tensor copy_of(const at::Tensor& tensor) const {
    return at::empty_strided(shape, strides, at::device(device).dtype(type)).copy_(tensor);
  }

  /// Whether the memory of a tensor of this shape has its elements where this says.
  bool describes(const at::Tensor& tensor) const {
    if (tensor.storage_offset() != 0 || tensor.is_conj() || tensor.is_neg() ||
        tensor._is_zerotensor())
      return false;
    const at::IntArrayRef actual = tensor.strides();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] > 1 && actual[axis] != strides[axis]) return false;
    }
    return true;
  }

  at::ScalarType type;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  int base;
  int64_t offset;
  at::Device device;
  size_t bytes = 0;
};

}  // namespace tuneyard::aten::bridge
