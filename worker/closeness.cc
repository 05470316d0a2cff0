#include "worker/closeness.h"

#include <cmath>

#include "support/statistics.h"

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

double typical_size(const TrialTensor& values) {
  constexpr int64_t kEnough = 1 << 14;
  const int64_t count = values.count();
  if (count == 0) return 0;
  const int64_t step = spreading_step(count);
  std::vector<int64_t> spread(std::min(count, kEnough));
  for (size_t i = 1; i < spread.size(); ++i) spread[i] = (spread[i - 1] + step) % count;
  std::vector<double> sample;
  sample.reserve(spread.size());
  for (const Scalar each : values.at(spread)) sample.push_back(to_double(each, values.info().type));
  return typical_size(std::move(sample));
}

double allowance(const templates::Tolerance& tolerance, double share, double expected,
                 double typical) {
  const double relative = tolerance.relative.value_or(share);
  if (!std::isfinite(expected)) return 0;
  return tolerance.absolute.value_or(relative * typical) + relative * std::fabs(expected);
}

std::optional<std::string> find_difference(const TrialTensor& actual, const TrialTensor& expected,
                                           const templates::Tolerance& tolerance, double typical) {
  const ScalarType type = actual.info().type;
  const Allowance for_each{allowance(tolerance, usual_share(type), 0, typical),
                           tolerance.relative.value_or(usual_share(type))};
  if (expected.compare(actual.data(), tolerance.is_total ? Allowance{} : for_each, 1).empty())
    return std::nullopt;
  // That has not told which element is the first, nor what they add up to.
  const ScalarType stored = type == ScalarType::Bool ? ScalarType::UInt8 : type;
  const std::byte* values = actual.on_host();
  const int64_t count = actual.count();
  double used = 0;
  for (int64_t element = 0; element < count; ++element) {
    const Scalar value = load_scalar(values + element * bytes_of(type), stored);
    Estimate wanted{expected.sealed_at(element)};
    if (wanted.admits(value, type)) continue;
    const double apart = std::fabs(
        is_float(type) ? value.real - wanted.value.real
                       : static_cast<double>(widen(value, type) - widen(wanted.value, type)));
    wanted.error =
        allowance(tolerance, usual_share(type), to_double(wanted.value, type), typical) - used;
    if (!(apart <= wanted.error)) return mismatch(actual.info(), element, value, wanted);
    if (tolerance.is_total) used += apart;
  }
  return std::nullopt;
}

}  // namespace tuneyard
