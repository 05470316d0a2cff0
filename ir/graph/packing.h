// Copies of constants, laid out as a kernel wants to read them.
#pragma once

#include <functional>

#include "ir/graph/graph.h"

namespace tuneyard::graph {

struct Packing {
  /// One for each axis of its `packed_shape`, with no gaps. Empty if there is no copy.
  Shape strides;
  /// If not 0, `axis` is split into blocks of so many, and zeros fill the last one.
  int64_t block = 0;
  int axis = 0;
  /// The windows of 3 by 3 in its last two axes become Winograd's of 4 by 4. Only for float32.
  bool is_winograd = false;

  bool empty() const { return strides.empty(); }
  auto operator<=>(const Packing&) const = default;
};

/// The axis that counts the blocks, if there are any, and then the value's own.
Shape packed_shape(const Value& value, const Packing& packing);
/// Those of the copy, or of the value's elements if there is none.
int64_t packed_bytes(const Value& value, const Packing& packing);

/// Copies the elements of `from`, whose first is at `source`, to `target` under `strides`.
using StridedCopy = std::function<void(const Value& from, const std::byte* source,
                                       std::byte* target, const Shape& strides)>;

/// `first` is the address of the value's first element.
void pack(const Value& value, const std::byte* first, const Packing& packing, std::byte* target,
          const StridedCopy& copy);

}  // namespace tuneyard::graph
