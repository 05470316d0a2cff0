#include "worker/made_up.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ir/scalar.h"

namespace tuneyard {

using graph::Value;

void make_up(const Value& value, std::byte* data, Random& random) {
  const std::optional<ScalarType> type = value.scalar_type();
  std::memset(data, 0, value.bytes());
  if (!type || value.bytes() == 0) return;
  const bool is_weight = value.kind == Value::Kind::Weight;
  const bool is_vector = is_weight && value.shape.size() < 2;
  const double scale =
      is_weight && !is_vector ? std::sqrt(real(value.shape[0]) / real(product(value.shape))) : 1;
  const Range range = value.range.value_or(Range{0, *type == ScalarType::Bool ? 2 : 1});
  const uint64_t width = static_cast<uint64_t>(range.end) - static_cast<uint64_t>(range.begin);
  for (int64_t at = 0; at < value.bytes(); at += value.element_bytes) {
    Scalar drawn;
    if (is_float(*type)) {
      drawn.real = is_vector ? 0.5 + random.unit() / 2 : scale * (2 * random.unit() - 1);
    } else {
      drawn = wrap(Wide{range.begin} + random.next() % std::max<uint64_t>(width, 1), *type);
    }
    store_scalar(data + at, *type, drawn);
  }
}

}  // namespace tuneyard
