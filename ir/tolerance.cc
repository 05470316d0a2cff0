#include "ir/tolerance.h"

#include <cmath>

#include "support/statistics.h"

namespace tuneyard {
namespace {

/// Roundings are about as likely up as down, so n of them add up to the root of n times one. Both
/// results have them, and the worst of millions of elements is about this many times the usual.
constexpr double kWorstOverUsual = 4;
/// Code that we did not write may hide a sum of this length, which it may take in any order.
constexpr double kHiddenTerms = 40'000;
/// Deep networks normalise their values, and their errors with them.
constexpr double kMostRoundings = 100;
/// Beyond this a real fault would pass, however few digits a type has.
constexpr double kLargestShare = 0.1;
/// No fault hides below this, so float64's spare digits go to sums that are longer still.
constexpr double kLeastShare = 1e-12;
/// For a result that is only what cancellation has left.
constexpr double kLeastScaleOfUsersData = 0.1;

double roundoff_of(ScalarType type) {
  switch (type) {
    case ScalarType::Float64: return 0x1p-53;
    case ScalarType::Float32: return 0x1p-24;
    case ScalarType::Float16: return 0x1p-11;
    case ScalarType::BFloat16: return 0x1p-8;
    default: return 0;
  }
}

}  // namespace

double Tolerance::around(double expected) const {
  return std::isfinite(expected) ? absolute + relative * std::fabs(expected) : 0;
}

Tolerance StatedTolerance::over(double share, double scale) const {
  return {absolute.value_or(relative.value_or(share) * scale), relative.value_or(share)};
}

double TolerancePolicy::share() const {
  if (!is_float(type)) return 0;
  // Sums of 16-bit floats are taken in float32.
  const double of_term = std::min(roundoff_of(type), roundoff_of(ScalarType::Float32));
  const double of_sums = kWorstOverUsual * of_term * std::sqrt(std::max(terms, kHiddenTerms));
  const double of_roundings =
      kWorstOverUsual * roundoff_of(type) * std::sqrt(std::min(roundings, kMostRoundings));
  // The largest magnitude is itself several times the usual one.
  return std::max(of_sums + std::min(of_roundings, kLargestShare) / (is_on_users_data ? 2 : 1),
                  kLeastShare);
}

// A smaller rtol leaves the room for cancellation as it is.
Tolerance TolerancePolicy::at_scale(double scale) const {
  if (is_on_users_data) scale = std::max(scale, kLeastScaleOfUsersData);
  return {stated.absolute.value_or(share() * scale), stated.relative.value_or(share())};
}

double typical_size(std::vector<double> values) {
  std::erase_if(values, [](double each) { return each == 0 || !std::isfinite(each); });
  for (double& each : values) each = std::fabs(each);
  return values.empty() ? 0 : median(std::move(values));
}

// A sum that is exact gets so little that a term missing from a million still shows.
double share_beyond(const Estimate& expected, ScalarType type) {
  const bool is_exact =
      expected.error == 0 && expected.value.real == std::trunc(expected.value.real);
  return (is_exact || bytes_of(type) == 2 ? 2 : 32) * roundoff_of(type);
}

}  // namespace tuneyard
