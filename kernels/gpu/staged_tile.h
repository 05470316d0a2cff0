// The shape that one chunk of an operand has in shared memory.
#pragma once

#include <optional>
#include <vector>

#include "ir/affine.h"
#include "kernels/gpu/schedule.h"

namespace tuneyard::gpu {

/// Its dimensions are the stage's axes, so that any expression can be staged. For a plain read with
/// overlapping or guarded subscripts, as in a convolution, they are the tensor's instead: the tile
/// is then a box with a halo.
struct StagedTile {
  struct Dimension {
    Affine form;         ///< Its coordinate, in the stage's axes.
    int64_t extent = 1;  ///< Of the tile.
    int64_t lowest = 0;  ///< Where the tile starts, from the coordinate of the chunk's corner.
    int64_t stride = 0;  ///< In shared memory.

    /// The axis that it is, or kNoAxis.
    int axis() const;
  };

  ExprPtr operand;  ///< What it stands for in the stage's value.
  ExprPtr element;  ///< The same, with the dimensions for indices.
  ScalarType type = ScalarType::Float32;
  std::vector<Dimension> dimensions;
  /// The dimensions that are longer than 1, from the slowest to the fastest in the source.
  std::vector<int> order;
  int64_t run = 1;       ///< Elements along the fastest that a thread copies together.
  int64_t elements = 1;  ///< With padding.

  int64_t bytes() const { return elements * bytes_of(type); }
  /// How many runs of each dimension in `order` there are to copy.
  Shape runs() const;
  /// In shared memory, for a step along one of the stage's axes.
  int64_t stride_along(int axis) const;
};

struct TileRequest {
  Shape chunk;  ///< By axis.
  Staging layout = Staging::Direct;
  int64_t padding = 0;
  int64_t vector = 1;
  /// If set, the tile has exactly these two axes, and this type.
  std::vector<int> matrix_axes;
  std::optional<ScalarType> type;
};

/// Nothing if `operand` cannot be computed apart from the guards around it.
std::optional<StagedTile> stage_operand(const Stage& stage, const ExprPtr& operand,
                                        const std::vector<TensorInfo>& buffers,
                                        const TileRequest& request);

}  // namespace tuneyard::gpu
