// The sizes that follow from a schedule. The limits, the cost model and the scheduler all read
// them from here, so that they cannot disagree.
#pragma once

#include <optional>
#include <vector>

#include "kernels/gpu/lowered.h"
#include "kernels/gpu/schedule.h"
#include "kernels/gpu/staged_tile.h"

namespace tuneyard::gpu {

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
  std::optional<Contraction> matrix;
  /// With matrix units, the factors that have the rows and the columns.
  std::vector<StagedTile> staged;
  int64_t copies = 1;  ///< Of each staged tile.
  int64_t splits = 1;

  /// The threads that share each result. They are neighbours, or else as far apart as can be.
  int64_t reducers = 1;
  bool reducers_are_neighbours = true;
  int64_t shuffled = 1;  ///< How many of them are in one warp. The rest meet in shared memory.
  int64_t results = 1;   ///< For each thread.
  int64_t meeting_bytes = 0;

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

/// What the stages of a run have in common, whatever their own schedules.
struct RunLayout {
  std::vector<Shape> windows;  ///< For each of its stages, as `plan_stage` takes them.
  /// For each of its stages whose output never leaves shared memory, one window of that.
  std::vector<std::optional<TensorInfo>> resident;
  int64_t resident_bytes = 0;
};

RunLayout lay_out_run(const Lowered& lowered, const Fused& fused, const Run& run,
                      const Shape& shared_tile);

struct LaunchPlan {
  RunLayout layout;
  std::vector<StagePlan> stages;

  /// Whole warps, and enough for each stage.
  int64_t threads(const Target& target) const;
  int64_t shared_bytes() const;
};

LaunchPlan plan_launch(const Lowered& lowered, const Fused& fused, const Run& run,
                       const Schedule& schedule);

/// By axis, how many windows cover the stage.
Shape window_counts(const Stage& stage, const StagePlan& plan);

}  // namespace tuneyard::gpu
