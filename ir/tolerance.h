// How far a result may be from its reference. Workers, plans and Python all ask this, and
// docs/measuring.md has the figures. The interpreter needs none: it bounds each element itself.
#pragma once

#include <optional>
#include <vector>

#include "ir/estimate.h"

namespace tuneyard {

/// An element may be off by `absolute` plus `relative` times what it should be.
struct Tolerance {
  double absolute = 0;
  double relative = 0;

  /// A NaN or an infinity must be matched exactly.
  double around(double expected) const;
};

/// A user's `atol` and `rtol`, which take the place of ours.
struct StatedTolerance {
  std::optional<double> relative;
  std::optional<double> absolute;
  bool is_total = false;  ///< `absolute` bounds the sum of all the differences instead.

  /// What is not stated is `share` of an element, and `relative` times the `scale` of its tensor.
  Tolerance over(double share, double scale) const;
};

/// What two right ways of computing a result may differ by.
struct TolerancePolicy {
  ScalarType type = ScalarType::Float32;  ///< The narrowest float on the way. Integers are exact.
  double roundings = 1;                   ///< To that type, one after another.
  double terms = 0;                       ///< Of the sums along the way, together.
  /// Made-up inputs are of even sizes, so a tensor's scale is its `typical_size`. A user's may
  /// cancel or have outliers, so it is the largest finite magnitude.
  bool is_on_users_data = false;
  StatedTolerance stated;

  /// Of an element, and of the scale of its tensor, since the error of a sum goes with its terms.
  double share() const;
  Tolerance at_scale(double scale) const;
};

/// The median size of the values that are finite and not zero. A mean would let a few huge ones
/// loosen the check of all.
double typical_size(std::vector<double> values);

/// The share beyond the interpreter's own bound for a user's code, whose algebra may differ, as a
/// reciprocal does from a division.
double share_beyond(const Estimate& expected, ScalarType type);

}  // namespace tuneyard
