#include "worker/closeness.h"

#include <cmath>
#include <cstring>

#include "support/statistics.h"
#include "worker/stepping_stones.h"

namespace tuneyard {
namespace {

/// Enough for a long sum in another order, and too little for a term missing from thousands.
double usual_share(ScalarType type) {
  switch (type) {
    case ScalarType::Float64: return 1e-12;
    case ScalarType::Float32: return 5e-5;
    case ScalarType::Float16: return 2e-3;
    case ScalarType::BFloat16: return 1.6e-2;
    default: return 0;
  }
}

}  // namespace

double typical_size(std::vector<double> values) {
  std::erase_if(values, [](double each) { return each == 0 || !std::isfinite(each); });
  for (double& each : values) each = std::fabs(each);
  return values.empty() ? 0 : median(std::move(values));
}

double typical_size(const Output& values) {
  constexpr int64_t kEnough = 1 << 14;
  const int64_t count = product(values.info.shape);
  const int64_t step = spreading_step(count);
  std::vector<double> spread(std::min(count, kEnough));
  for (int64_t element = 0; double& each : spread) {
    each = to_double(values.at(element), values.info.type);
    element = (element + step) % count;
  }
  return typical_size(std::move(spread));
}

double allowance(const templates::Tolerance& tolerance, double share, double expected,
                 double typical) {
  const double relative = tolerance.relative.value_or(share);
  if (!std::isfinite(expected)) return 0;
  return tolerance.absolute.value_or(relative * typical) + relative * std::fabs(expected);
}

std::optional<std::string> find_difference(const Output& actual, const Output& expected,
                                           const templates::Tolerance& tolerance, double typical) {
  if (std::memcmp(actual.data, expected.data, actual.info.bytes()) == 0) return std::nullopt;
  const ScalarType type = actual.info.type;
  const int64_t count = product(actual.info.shape);
  double used = 0;
  for (int64_t element = 0; element < count; ++element) {
    const Scalar value = actual.at(element);
    Estimate wanted{expected.at(element)};
    if (wanted.admits(value, type)) continue;
    const double apart = std::fabs(
        is_float(type) ? value.real - wanted.value.real
                       : static_cast<double>(widen(value, type) - widen(wanted.value, type)));
    wanted.error =
        allowance(tolerance, usual_share(type), to_double(wanted.value, type), typical) - used;
    if (!(apart <= wanted.error)) return actual.mismatch(element, wanted);
    if (tolerance.is_total) used += apart;
  }
  return std::nullopt;
}

}  // namespace tuneyard
