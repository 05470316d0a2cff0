#include "ir/tensor.h"

#include <cstdlib>
#include <cstring>

#include "support/text.h"

namespace tuneyard {

Tensor Tensor::allocate(const TensorInfo& info) {
  void* memory = std::aligned_alloc(kCacheLine, round_up(info.bytes(), kCacheLine));
  if (memory == nullptr)
    throw Error("out of memory for a tensor of {}", format_bytes(info.bytes()));
  return {
      info.type, info.shape, info.strides, static_cast<std::byte*>(memory), {memory, std::free}};
}

Tensor Tensor::allocate(ScalarType type, const Shape& shape) {
  return allocate({.type = type, .shape = shape, .strides = dense_strides(shape)});
}

std::byte* Tensor::address(const Shape& position) const {
  int64_t offset = 0;
  for (size_t axis = 0; axis < position.size(); ++axis) offset += position[axis] * strides[axis];
  return data + offset * bytes_of(type);
}

void copy_elements(const Tensor& from, const Tensor& to) {
  // Trailing dimensions that are dense in both go as one block.
  Shape outer = from.shape;
  int64_t block = 1;
  while (!outer.empty() && from.strides[outer.size() - 1] == block &&
         to.strides[outer.size() - 1] == block) {
    block *= outer.back();
    outer.pop_back();
  }
  Shape position(outer.size());
  do {
    std::memcpy(to.address(position), from.address(position), block * bytes_of(from.type));
  } while (advance(position, outer));
}

Shape position_of(int64_t element, const Shape& shape) {
  Shape position(shape.size());
  for (int axis = count_of(shape) - 1; axis >= 0; --axis) {
    position[axis] = element % shape[axis];
    element /= shape[axis];
  }
  return position;
}

}  // namespace tuneyard
