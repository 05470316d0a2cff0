// Arithmetic on coordinates that knows their ranges. It leaves out every division, clamp and guard
// that those make needless, and keeps common factors in sight, from which alignment follows.
#pragma once

#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "ir/kernel.h"
#include "kernels/nest_builder.h"

namespace tuneyard::gpu {

/// Each holds where it is at least 0.
using Conditions = std::vector<Affine>;

/// The part of an axis that a block works on. Positions count from its origin.
struct Window {
  Affine origin;
  Affine length;        ///< Shorter at the end of the axis.
  bool varies = false;  ///< Only a call knows where the axis ends.
};

class Indexer {
 public:
  explicit Indexer(nest::NestBuilder& builder) : builder_(builder) {}

  /// Tells it that `number`, a register or 0, is in [0, count).
  void declare(const Affine& number, int64_t count);
  /// Over [0, count), which is not empty.
  void loop(const Affine& count, int64_t unroll, const std::function<void(const Affine&)>& body);

  /// The quotient and the remainder of a value that is not negative.
  std::pair<Affine, Affine> divide(const Affine& value, int64_t divisor);
  /// `value` as a position in a box, last coordinate fastest. Beyond the box, it wraps around.
  std::vector<Affine> digits(const Affine& value, const Shape& radices);
  /// The same for a box whose sides a call may decide. Beyond it, the position may be too.
  std::vector<Affine> position(const Affine& value, const std::vector<Affine>& sides);
  Affine least(const Affine& a, const Affine& b) { return extreme(Op::Min, a, b); }

  /// What a stage's or a buffer's extent is in a call.
  Affine extent_in_call(int64_t extent);
  /// How many pieces of `length` cover `total`, which is at least 1.
  Affine pieces(const Affine& total, int64_t length);
  /// Of counts that are constants or come from `pieces`.
  Affine product_of(const std::vector<Affine>& counts);
  int64_t most(const Affine& value) const { return bounds(value).high; }

  /// Window `number` of an axis that is cut into pieces of `length`. It must not be empty.
  Window window(const Affine& number, int64_t length, const Affine& extent);
  /// `value` if it is in [0, limit), and else some value that is.
  Affine clamp(const Affine& value, const Affine& limit);
  /// Adds what it takes for `value` to be below `limit`. Neighbours that are always on the same
  /// side get the same condition.
  void require_below(const Affine& value, const Affine& limit, Conditions& conditions) const;

 private:
  struct Bounds {
    int64_t low = 0;
    int64_t high = 0;
  };

  Bounds bounds(const Affine& value) const;
  Affine within(nest::Register value, Bounds range);
  Affine extreme(Op op, const Affine& a, const Affine& b);

  nest::NestBuilder& builder_;
  std::map<nest::Register, Bounds> bounds_;
};

/// The greatest number that divides every coefficient of `value`; 0 if it is constant.
int64_t common_factor(const Affine& value);

/// What is left of `value` above a multiple of `unit`, which divides its coefficients.
int64_t misalignment(const Affine& value, int64_t unit);

}  // namespace tuneyard::gpu
