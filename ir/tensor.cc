#include "ir/tensor.h"

#include <cstdlib>
#include <cstring>

#include "support/text.h"

namespace tuneyard {
namespace {

/// Blocks at even distances. All is in bytes.
struct Row {
  int64_t count = 1;
  int64_t block = 0;
  int64_t from_step = 0;
  int64_t to_step = 0;

  void copy(const std::byte* from, std::byte* to) const {
    const auto in_blocks_of = [*this, from, to](auto bytes) {
      for (int64_t i = 0; i < count; ++i)
        std::memcpy(to + i * to_step, from + i * from_step, bytes);
    };
    // With a constant size, a copy is a load and a store.
    switch (block) {
      case 2: return in_blocks_of(std::integral_constant<size_t, 2>());
      case 4: return in_blocks_of(std::integral_constant<size_t, 4>());
      case 8: return in_blocks_of(std::integral_constant<size_t, 8>());
      default: return in_blocks_of(block);
    }
  }
};

}  // namespace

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
  Row row{1, block * bytes_of(from.type)};
  if (!outer.empty()) {
    row.count = outer.back();
    outer.pop_back();
    row.from_step = from.strides[outer.size()] * bytes_of(from.type);
    row.to_step = to.strides[outer.size()] * bytes_of(from.type);
  }
  Shape position(outer.size());
  do {
    row.copy(from.address(position), to.address(position));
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
