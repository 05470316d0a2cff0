// Reductions that depend on reductions, in one sweep over their common axis: online softmax, which
// with a product on each side is fused attention, and Welford's variance.
#pragma once

#include "kernels/tile/program.h"

namespace tuneyard::tile {

/// The most elements that a sweep carries for each of its rows, such as a head's features.
inline constexpr int64_t kWidestCarried = 512;

/// A launch that can take the place of some stages.
struct OnlineLaunch {
  std::vector<int> stages;  ///< Ascending. It runs where the last of them did.
  /// Its dims are the rows and then the swept axis, all in one block so far.
  Launch launch;
  std::set<int> read;  ///< Buffers.
  bool has_products = false;

  /// The row that has the rows of its matrix products, if it has such.
  int matrix_rows(const std::vector<TensorInfo>& buffers) const;
};

/// Those of a kernel. They have no stage in common, and hold for any options.
struct OnlineLaunches {
  OnlineLaunches(const Fusion& of, Fusion::OperandTest is_operand);

  const Fusion& fusion;
  /// The pipeline's buffers and those that the launches add. It has no launches.
  Program base;
  std::vector<OnlineLaunch> all;

  /// The products in all of them, which have options of their own, numbered after the stages'.
  std::vector<const Operation*> products() const;
  /// Where a stage is computed if launch `number` is used, and it is `wanted` there otherwise.
  Placement placement_beside(int number, int stage, Placement wanted) const;
  /// Puts launch `number` into a program that has its buffers and lacks its stages, with these
  /// blocks for its dims.
  void insert(int number, const Shape& blocks, Program& program) const;
};

}  // namespace tuneyard::tile
