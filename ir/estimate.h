// The interpreter's values. Each carries a bound on how far a correct implementation may differ
// from it, so that tolerance follows from the types, magnitudes and lengths of a computation.
#pragma once

#include <span>
#include <vector>

#include "ir/expr.h"

namespace tuneyard {

struct Estimate {
  Scalar value;
  /// Zero if every correct implementation gives exactly `value`.
  double error = 0;
  /// Rounding could tip a comparison or an overflow on the way here, so no bound holds.
  bool fragile = false;
  /// It is a product that was rounded. A sum may take it unrounded, by a fused multiply-add.
  bool rounded_product = false;

  /// Where it comes from, as far as the language's freedoms depend on that.
  enum class Origin : uint8_t {
    Other,
    Maximum,  ///< It is made of a `max=` reduction.
    Weight,   ///< It has the exponential of such a value for a factor.
  };
  Origin origin = Origin::Other;
  /// What a sum, and nothing else, may take it to be off by: `slack` times itself, and
  /// `least_slack`. A weight may be computed against a running maximum, and tf32() may round.
  double slack = 0;
  double least_slack = 0;

  /// Whether `actual` is within the bound. NaN agrees with NaN.
  bool admits(Scalar actual, ScalarType type) const;
};

/// A cast, a call or an operation from Negate to NotEqual on the estimates of its operands.
Estimate evaluate_operation(const Expr& expr, std::span<const Estimate> args);

/// The float `taken`, where rounding might have led to `other` instead.
Estimate either(Estimate taken, const Estimate& other);

/// What a store to a tensor of type `to` keeps.
Estimate convert(const Estimate& estimate, ScalarType from, ScalarType to);

/// Reduces terms that an implementation may take in any order.
class Reduction {
 public:
  /// A sum that `may_truncate` could be on matrix units, which round towards zero.
  Reduction(Op op, ScalarType type, bool may_truncate = false);

  void add(const Estimate& term);
  Estimate result() const;

 private:
  bool rounds_like_an_earlier_term(double value);
  Estimate sum() const;
  Estimate product() const;

  Op op_;
  ScalarType type_;
  bool may_truncate_;
  Estimate running_;
  long double total_;
  long double magnitude_;       // Sums: the sum of sizes. Products: the product of sizes above 1.
  double partial_sums_ = 0;     // The sum of their sizes.
  double errors_ = 0;           // Relative, for products.
  std::vector<double> recent_;  // Terms, by hash.
  double previous_ = 0;
  double most_slack_ = 0;  // Relative.
  double slacks_ = 0;
  double squared_slacks_ = 0;
  double least_slacks_ = 0;
  double count_ = 0;
  double repeats_ = 0;
  bool whole_ = true;
};

}  // namespace tuneyard
