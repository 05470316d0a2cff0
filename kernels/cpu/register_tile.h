// Evaluates expressions over a box that is small enough to be unrolled into registers.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "kernels/cpu/tiling.h"
#include "kernels/nest_builder.h"

namespace tuneyard::cpu {

struct Layout : nest::BufferLayout {
  /// Set for a packed operand, whose subscripts are bare axes and which is read in register
  /// tiles. Then `strides` apply to a tile's corner, and these to positions within it.
  Shape strides_in_tile;
  /// Partial vectors have room to be read and written whole.
  bool padded = false;
};

/// By the buffer that expressions name.
using Layouts = std::map<int, Layout>;

/// The axis whose neighbouring elements share a register. With one lane there is none.
struct Vectors {
  int axis = -1;
  int lanes = 1;
  bool is_aligned = false;  ///< Each vector starts at a multiple of the lanes.

  int lanes_along(int other) const { return other == axis ? lanes : 1; }
};

/// One register's worth of a tile.
struct TileCell {
  Shape offsets;  ///< From the tile's corner, by axis.
  int count = 1;  ///< The lanes in use.
  /// Set where the cell stands for one lane of a vector, to be computed as a scalar.
  bool single = false;
  /// The lanes for which the conditions so far hold, if they differ.
  nest::Register mask = nest::kNone;
  /// The value of `kReductionResult`.
  nest::Register result = nest::kNone;
};

class RegisterTile {
 public:
  /// Unrolls `axes`, whose lengths in `box` are fixed, but for the lanes of the last vector. The
  /// other axes stay at their beginnings.
  RegisterTile(nest::NestBuilder& builder, const Layouts& layouts, const Box& box,
               const std::vector<int>& axes, Vectors vectors);

  /// In the order of the axes, but with the vector axis fastest.
  std::vector<TileCell> cells() const;

  /// A scalar if `expr` does not vary along the vector axis.
  nest::Register evaluate(const ExprPtr& expr, const TileCell& cell);

  /// Folds `term` into `accumulator`.
  void accumulate(Op op, const ExprPtr& term, const TileCell& cell, nest::Register accumulator);

  /// The same for a sum over `cell` and the next one along the vector axis, if they can be taken in
  /// pairs. Otherwise it does nothing, and returns false.
  bool accumulate_pairs(const ExprPtr& term, const TileCell& cell, nest::Register accumulator);

  /// Writes a value for each cell to the elements that `target` reads.
  void store(const ExprPtr& target, const std::vector<nest::Register>& values);
  /// Writes one cell's value, to a `target` that is contiguous along the vector axis.
  void store(const ExprPtr& target, const TileCell& cell, nest::Register value);

  /// In its buffer. A subscript that is not affine must be the same in all of `cell`'s lanes.
  Affine address_of(const ExprPtr& access, const TileCell& cell);

  /// Of what lies `ahead` bytes after the element that `read` has in `cell`.
  void prefetch(const ExprPtr& read, const TileCell& cell, int64_t ahead);

  /// Whether `condition` holds for some element.
  nest::Register holds_anywhere(const ExprPtr& condition);

  /// `cell` with its unused lanes masked off.
  TileCell with_exact_lanes(TileCell cell);

 private:
  bool varies(const ExprPtr& expr, const TileCell& cell) const;
  bool is_ragged(const TileCell& cell) const;
  Affine lanes_of_ragged(const TileCell& cell) const;
  Affine position_of(const TileCell& cell, int axis);
  TileCell under(TileCell cell, nest::Register condition);
  nest::Register evaluate_lazy(const ExprPtr& expr, const TileCell& cell);
  nest::Register evaluate_index(const ExprPtr& expr, const TileCell& cell);
  nest::Register read(const ExprPtr& expr, const TileCell& cell);
  nest::Register read_lane_by_lane(const ExprPtr& expr, const TileCell& cell);
  nest::Register read_transposed(const ExprPtr& expr, const TileCell& cell, int across);
  std::optional<int64_t> stride_of(const ExprPtr& access, int axis) const;
  int contiguous_axis(const ExprPtr& access) const;
  /// The axis whose cells fill the gaps between the lanes of a strided `target`, or -1.
  int interleaved_axis(const ExprPtr& target) const;
  TileCell lane_of(TileCell cell, int lane) const;

  nest::NestBuilder& builder_;
  const Layouts& layouts_;
  std::vector<Affine> corner_;
  Shape lengths_;
  Shape spacings_;
  Vectors vectors_;
  std::optional<Extent> ragged_;  // The vector axis, if only a call knows where it ends.
};

}  // namespace tuneyard::cpu
