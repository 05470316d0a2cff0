// The sizes that follow from a schedule. The limits, the cost model and the scheduler all read
// them from here, so that they cannot disagree.
#pragma once

#include <optional>
#include <vector>

#include "ir/affine.h"
#include "kernels/gpu/lowered.h"
#include "kernels/gpu/schedule.h"

namespace tuneyard::gpu {

/// The shape that one chunk of an operand has in shared memory.
///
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
  /// If set, it has so many pieces of 16 bytes to a row, in an order that differs by row.
  int64_t swizzled = 0;

  int64_t bytes() const { return elements * bytes_of(type); }
  /// How many runs of each dimension in `order` there are to copy.
  Shape runs() const;
  /// In shared memory, for a step along one of the stage's axes.
  int64_t stride_along(int axis) const;
};

struct StagePlan {
  // By axis.
  Shape window;     ///< A block's share.
  Shape threads;    ///< With matrix units, warps.
  Shape registers;  ///< With matrix units, fragments.
  Shape runs;       ///< A thread's elements lie next to each other in runs of this many.
  Shape tile;
  Shape steps;  ///< Tiles in a chunk; 1 along parallel axes.

  std::vector<int> thread_order;  ///< Axes, from the slowest to the fastest.
  int64_t thread_count = 1;
  int64_t vector = 1;
  int64_t unroll = 1;
  bool has_aligned_rows = false;  ///< Or will have, whatever its tensors' strides say.
  std::optional<Contraction> matrix;
  /// With matrix units, the factors that have the rows and the columns.
  std::vector<StagedTile> staged;
  int64_t copies = 1;  ///< Of each staged tile.
  int64_t ahead = 0;   ///< The chunks that are on their way while one is used.
  /// They go straight to shared memory. Else they wait in registers.
  bool copies_directly = false;
  int64_t splits = 1;

  /// The threads that share each result. They are neighbours, or else as far apart as can be.
  int64_t reducers = 1;
  bool reducers_are_neighbours = true;
  int64_t shuffled = 1;  ///< How many of them are in one warp. The rest meet in shared memory.
  int64_t results = 1;   ///< For each thread.
  int64_t partials_bytes = 0;

  int64_t chunk(int axis) const { return tile[axis] * steps[axis]; }
  /// How many chunks cover the window, for the axes in [first, end); 1 for the others.
  Shape chunks(int first, int end) const;
  int64_t shared_bytes() const;
};

/// `window` is by axis: a block's share, or 0 for one tile. `stage` is fused already.
StagePlan plan_stage(const Stage& stage, const StageSchedule& schedule,
                     const std::optional<Contraction>& contraction,
                     const std::vector<TensorInfo>& buffers, const Shape& window,
                     const Target& target);

/// The window of a stage that has a launch to itself.
Shape lone_window(const Stage& stage);

/// By axis, how many windows cover the stage.
Shape window_counts(const Stage& stage, const StagePlan& plan);

}  // namespace tuneyard::gpu
