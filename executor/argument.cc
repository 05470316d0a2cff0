#include "executor/argument.h"

#include <algorithm>
#include <cstdlib>

#include "support/error.h"

namespace tuneyard {
namespace {

ByteRange range_of(const Argument& tensor) {
  return ByteRange::of(tensor.data, tensor.shape, tensor.strides, bytes_of(tensor.type));
}

void check_fixed_value(const Argument& given, const TensorInfo& info, int64_t wanted) {
  if (given.is_on_gpu)
    throw InputError("'{}' sets a bound or a stride, so it must be on the host", info.name);
  const int64_t value = load_scalar(given.data, given.type).integer;
  if (value != wanted)
    throw InputError("the kernel was made for {} = {}, not {}", info.name, wanted, value);
}

}  // namespace

ByteRange ByteRange::of(const std::byte* data, std::span<const int64_t> shape,
                        const int64_t* strides, int64_t element_bytes) {
  int64_t low = 0;
  int64_t high = 1;
  int64_t dense_stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 0) return {data, data};
    const int64_t stride = strides != nullptr ? strides[axis] : dense_stride;
    (stride < 0 ? low : high) += (shape[axis] - 1) * stride;
    dense_stride *= shape[axis];
  }
  return {data + low * element_bytes, data + high * element_bytes};
}

bool may_repeat_elements(const Shape& shape, const Shape& strides) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.emplace_back(std::abs(strides[axis]), shape[axis]);
  }
  std::ranges::sort(axes);
  int64_t reach = 0;
  for (const auto& [stride, extent] : axes) {
    if (stride <= reach) return true;
    reach += stride * (extent - 1);
  }
  return false;
}

Argument Argument::of(const Tensor& tensor) {
  if (tensor.strides.size() != tensor.shape.size())
    throw InputError("a tensor needs a stride for each dimension");
  return {tensor.type, tensor.shape, tensor.strides.data(), tensor.data};
}

Tensor Argument::tensor() const {
  Tensor view{type, {shape.begin(), shape.end()}, Shape(shape.size()), data};
  for (size_t axis = 0; axis < shape.size(); ++axis) view.strides[axis] = stride(axis);
  return view;
}

int64_t Argument::stride(size_t axis) const {
  if (strides != nullptr) return strides[axis];
  int64_t elements = 1;
  for (const int64_t extent : shape.subspan(axis + 1)) elements *= extent;
  return elements;
}

bool Argument::has_strides_of(const TensorInfo& info) const {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && stride(axis) != info.strides[axis]) return false;
  }
  return true;
}

void check_forms(const Kernel& kernel, std::span<const Argument> arguments) {
  for (size_t id = 0; id < arguments.size(); ++id) {
    const Argument& given = arguments[id];
    const TensorInfo& info = kernel.tensors[id];
    if (given.type != info.type || !std::ranges::equal(given.shape, info.shape)) {
      const TensorInfo found{.type = given.type, .shape = {given.shape.begin(), given.shape.end()}};
      throw InputError("'{}' must be {}, but is {}", info.name, info.describe(), found.describe());
    }
    if (given.data == nullptr) throw InputError("'{}' has no data", info.name);
    if (info.fixed_value) check_fixed_value(given, info, *info.fixed_value);
    // A copy does not fit in a layout with fewer places than elements.
    if (!given.has_strides_of(info) && may_repeat_elements(info.shape, info.strides)) {
      throw InputError(
          "'{}' has strides that differ from the expanded ones that the kernel was made for",
          info.name);
    }
  }
}

void check_overlaps(const Kernel& kernel, std::span<const Argument> arguments) {
  for (size_t id = kernel.input_count; id < arguments.size(); ++id) {
    const Argument& output = arguments[id];
    const TensorInfo& info = kernel.tensors[id];
    if (!output.has_strides_of(info) && may_repeat_elements(info.shape, output.tensor().strides))
      throw InputError("'{}' has strides that put several of its elements in one place", info.name);
    const ByteRange written = range_of(output);
    for (size_t other = 0; other < id; ++other) {
      if (arguments[other].is_on_gpu == output.is_on_gpu &&
          written.overlaps(range_of(arguments[other]))) {
        throw InputError("the output '{}' overlaps '{}' in memory, or is interleaved with it",
                         info.name, kernel.tensors[other].name);
      }
    }
  }
}

}  // namespace tuneyard
