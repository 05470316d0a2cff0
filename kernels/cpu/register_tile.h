// Evaluates expressions over a box that is small enough to be unrolled into registers.
#pragma once

#include <optional>
#include <vector>

#include "kernels/cpu/layout.h"
#include "kernels/cpu/tiling.h"

namespace tuneyard::cpu {

/// The axis whose neighbouring elements share a register. With one lane there is none.
struct Vectors {
  int axis = -1;
  int lanes = 1;
};

/// One register's worth of a tile.
struct Site {
  Shape offsets;  ///< From the tile's corner, by axis.
  int count = 1;  ///< The lanes in use.
  /// Set where the site stands for one lane of a vector, to be computed as a scalar.
  bool single = false;
  /// The lanes for which the conditions so far hold, if they differ.
  nest::Register mask = nest::kNone;
  /// The value of `kReductionResult`.
  nest::Register result = nest::kNone;
};

class RegisterTile {
 public:
  /// Unrolls `axes`, whose lengths in `box` are fixed. The other axes stay at their beginnings.
  RegisterTile(nest::NestBuilder& builder, const Layouts& layouts, const Box& box,
               const std::vector<int>& axes, Vectors vectors);

  /// In the order of the axes, but with the vector axis fastest.
  std::vector<Site> sites() const;

  /// A scalar if `expr` does not vary along the vector axis.
  nest::Register evaluate(const ExprPtr& expr, const Site& site);

  /// Folds `term` into `accumulator`.
  void accumulate(Op op, const ExprPtr& term, const Site& site, nest::Register accumulator);

  /// Writes a value for each site to the elements that `target` reads.
  void store(const ExprPtr& target, const std::vector<nest::Register>& values);
  /// Writes one site's value, to a `target` that is contiguous along the vector axis.
  void store(const ExprPtr& target, const Site& site, nest::Register value);

  /// `site` with its unused lanes masked off.
  Site with_exact_lanes(Site site);

 private:
  bool varies(const ExprPtr& expr, const Site& site) const;
  Site under(Site site, nest::Register condition);
  nest::Register evaluate_lazy(const ExprPtr& expr, const Site& site);
  nest::Register evaluate_index(const ExprPtr& expr, const Site& site);
  nest::Register read(const ExprPtr& expr, const Site& site);
  nest::Register read_lane_by_lane(const ExprPtr& expr, const Site& site);
  nest::Register read_transposed(const ExprPtr& expr, const Site& site, int across);
  Affine address_of(const ExprPtr& access, const Site& site);
  std::optional<int64_t> stride_of(const ExprPtr& access, int axis) const;
  int contiguous_axis(const ExprPtr& access) const;
  Site lane_of(Site site, int lane) const;

  nest::NestBuilder& builder_;
  const Layouts& layouts_;
  std::vector<Affine> corner_;
  Shape lengths_;
  Vectors vectors_;
};

}  // namespace tuneyard::cpu
