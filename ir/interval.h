// What can be proved about the values of integer expressions.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ir/affine.h"
#include "ir/kernel.h"

namespace tuneyard {

/// Closed: both ends are values.
struct Interval {
  Wide low = 0;
  Wide high = 0;

  static Interval of(ScalarType type) { return {lowest_of(type), highest_of(type)}; }
  bool within(const Interval& outer) const { return low >= outer.low && high <= outer.high; }
  bool fits_dimension(int64_t extent) const { return within({0, extent - 1}); }
};

/// What is known at some place in a statement.
struct KnownBounds {
  std::vector<Range> ranges;        ///< Of the indices.
  std::vector<Affine> facts;        ///< Each is at least 0.
  std::map<int, Interval> tensors;  ///< The values of some integer tensors.

  /// Exact if there are no facts.
  Interval interval(const Affine& form) const;
  /// Holds every value that an integer or bool expression can take.
  Interval interval(const ExprPtr& expr) const;

  /// Adds what follows from `condition` having the value `outcome`. True if nothing was left out,
  /// so that the added facts in turn imply the outcome.
  bool assume(const ExprPtr& condition, bool outcome);

 private:
  std::optional<Affine> without_overflow(const ExprPtr& expr) const;
  Interval unwrapped(const ExprPtr& expr) const;
};

}  // namespace tuneyard
