#include "kinds/graph/inputs.h"

#include <algorithm>
#include <cmath>

namespace tuneyard {
namespace {

InputRange range_of(const graph::Value& value, ScalarType type) {
  if (!is_float(type)) {
    const Range range = value.range.value_or(Range{0, type == ScalarType::Bool ? 2 : 1});
    return {{range.begin}, {range.end}};
  }
  const bool is_weight = value.kind == graph::Value::Kind::Weight;
  if (is_weight && value.shape.size() < 2) return {{.real = 0.5}, {.real = 1}};
  const double scale = is_weight ? std::sqrt(real(value.shape[0]) / real(product(value.shape))) : 1;
  return {{.real = -scale}, {.real = scale}};
}

}  // namespace

std::unique_ptr<TrialTensor> allocate(const graph::Value& value, TrialMemory& memory) {
  const ScalarType type = value.scalar_type().value_or(ScalarType::UInt8);
  return memory.allocate({value.name, type, {value.bytes() / bytes_of(type)}, {1}},
                         GuardedMemory::Fit::Aligned);
}

std::unique_ptr<TrialTensor> make_up(const graph::Value& value, TrialMemory& memory,
                                     Random& random) {
  std::unique_ptr<TrialTensor> tensor = allocate(value, memory);
  if (const auto type = value.scalar_type(); type && value.bytes() > 0) {
    tensor->make_up(range_of(value, *type), InputKind::Real, random);
  } else {
    tensor->fill(0);
  }
  return tensor;
}

}  // namespace tuneyard
