#include "ir/graph/packing.h"

#include <algorithm>
#include <array>

#include "support/numbers.h"

namespace tuneyard::graph {
namespace {

constexpr int64_t kTransformed = 4;

/// G g, where G is the matrix of Winograd's F(2, 3) for filters.
std::array<double, kTransformed> transformed(double first, double middle, double last) {
  return {first, (first + middle + last) / 2, (first - middle + last) / 2, last};
}

/// G g Gᵀ for each filter g, dense.
std::vector<float> winograd_filters(const Value& filters, const float* first) {
  const Shape& strides = filters.strides;
  std::vector<float> all;
  all.reserve(filters.shape[0] * filters.shape[1] * kTransformed * kTransformed);
  for (int64_t feature = 0; feature < filters.shape[0]; ++feature) {
    for (int64_t channel = 0; channel < filters.shape[1]; ++channel) {
      std::array<std::array<double, kTransformed>, 3> columns{};
      const float* top = first + feature * strides[0] + channel * strides[1];
      for (auto& column : columns) {
        column = transformed(top[0], top[strides[2]], top[2 * strides[2]]);
        top += strides[3];
      }
      for (int64_t row = 0; row < kTransformed; ++row) {
        for (const double each : transformed(columns[0][row], columns[1][row], columns[2][row]))
          all.push_back(static_cast<float>(each));
      }
    }
  }
  return all;
}

void pack_blocks(Value value, const std::byte* first, const Packing& packing, std::byte* target,
                 const StridedCopy& copy) {
  const int64_t extent = value.shape[packing.axis];
  const int64_t whole = extent / packing.block;
  const int64_t step = value.strides[packing.axis] * packing.block;
  if (const int64_t rest = extent % packing.block; rest > 0) {
    std::fill_n(target, packed_bytes(value, {packing.strides, packing.block, packing.axis}),
                std::byte{});
    value.shape[packing.axis] = rest;
    copy(value, first + whole * step * value.element_bytes,
         target + whole * packing.strides[0] * value.element_bytes,
         {packing.strides.begin() + 1, packing.strides.end()});
  }
  value.shape[packing.axis] = packing.block;
  value.shape.insert(value.shape.begin(), whole);
  value.strides.insert(value.strides.begin(), step);
  if (whole > 0) copy(value, first, target, packing.strides);
}

}  // namespace

Shape packed_shape(const Value& value, const Packing& packing) {
  Shape shape = value.shape;
  if (packing.is_winograd) shape.end()[-1] = shape.end()[-2] = kTransformed;
  if (packing.block == 0) return shape;
  const int64_t blocks = ceil_div(std::exchange(shape[packing.axis], packing.block), packing.block);
  shape.insert(shape.begin(), blocks);
  return shape;
}

int64_t packed_bytes(const Value& value, const Packing& packing) {
  return product(packed_shape(value, packing)) * value.element_bytes;
}

void pack(const Value& value, const std::byte* first, const Packing& packing, std::byte* target,
          const StridedCopy& copy) {
  Value source = value;
  std::vector<float> filters;
  if (packing.is_winograd) {
    filters = winograd_filters(value, reinterpret_cast<const float*>(first));
    first = reinterpret_cast<const std::byte*>(filters.data());
    source.shape = packed_shape(value, {.is_winograd = true});
    source.strides = dense_strides(source.shape);
  }
  if (packing.block == 0) return copy(source, first, target, packing.strides);
  pack_blocks(std::move(source), first, packing, target, copy);
}

}  // namespace tuneyard::graph
