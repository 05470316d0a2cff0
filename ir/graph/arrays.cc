#include "ir/graph/arrays.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace tuneyard::graph {

void require(bool holds, std::string_view reason) {
  if (!holds) throw InputError("{}", reason);
}

std::string size_text(int64_t extent) { return fmt::format("@{}@", extent); }

std::string combined(int64_t factor, const std::string& outer, const std::string& inner) {
  if (outer == "0" || factor == 0) return inner;
  const std::string scaled = factor == 1 ? outer : fmt::format("({}*{})", factor, outer);
  return inner == "0" ? scaled : fmt::format("({}+{})", scaled, inner);
}

std::string shifted(const std::string& subscript, int64_t offset) {
  return offset == 0 ? subscript : fmt::format("({}{:+})", subscript, offset);
}

std::vector<int> physical_axes(const Shape& shape, const Shape& strides) {
  std::vector<int> axes;
  for (int axis = 0; axis < count_of(shape); ++axis) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  std::ranges::stable_sort(axes, std::greater(), [&](int axis) {
    return strides[axis] == 0 ? INT64_MAX : strides[axis];
  });
  return axes;
}

Shape strides_in_order(const Shape& shape, const std::vector<int>& axes) {
  Shape strides(shape.size(), 1);
  int64_t stride = 1;
  for (int i = count_of(axes) - 1; i >= 0; --i) {
    strides[axes[i]] = stride;
    stride = product({stride, shape[axes[i]]});
  }
  return strides;
}

Space Space::over(const Shape& shape, const Shape& layout, char letter) {
  require(shape.size() == layout.size(), "its tensors' ranks do not agree");
  require(std::ranges::all_of(shape, [](int64_t extent) { return extent > 0; }), "it is empty");
  const std::vector<int> axes = physical_axes(shape, layout);
  Space space{.shape = shape, .strides = strides_in_order(shape, axes)};
  space.at.assign(shape.size(), "0");
  for (const int axis : axes) {
    space.at[axis] = fmt::format("{}{}", letter, space.indices.size());
    space.indices.push_back(space.at[axis]);
    space.extents.push_back(shape[axis]);
  }
  return space;
}

std::string Array::at(const Subscripts& subscripts) const {
  require(subscripts.size() >= shape.size(), "its tensors' ranks do not agree");
  const size_t extra = subscripts.size() - shape.size();
  Subscripts physical;
  physical.reserve(axes.size());
  for (const Axis& axis : axes) {
    std::string sum = std::to_string(axis.offset);
    for (int i = count_of(shape) - 1; i >= 0; --i)
      sum = combined(axis.factors[i], subscripts[extra + i], sum);
    physical.push_back(std::move(sum));
  }
  return fmt::format("{}({})", name, join(physical, ","));
}

std::optional<std::vector<Array::Axis>> axes_of_view(const Shape& shape, const Shape& strides,
                                                     int64_t offset, const Shape& extents) {
  const Shape steps = dense_strides(extents);
  std::vector<Array::Axis> axes(extents.size());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const auto digit = [&](int64_t distance) { return distance / steps[axis] % extents[axis]; };
    axes[axis] = {digit(offset), Shape(shape.size())};
    Wide last = axes[axis].offset;
    for (size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] > 1) axes[axis].factors[i] = digit(strides[i]);
      last += Wide{axes[axis].factors[i]} * (shape[i] - 1);
    }
    // The subscript would carry into the next one.
    if (last >= extents[axis]) return std::nullopt;
  }
  return axes;
}

Shape physical_extents(const Value& value) {
  const std::vector<int> axes = physical_axes(value.shape, value.strides);
  Shape extents(axes.size());
  std::ranges::transform(axes, extents.begin(), [&](int axis) { return value.shape[axis]; });
  return extents;
}

}  // namespace tuneyard::graph
