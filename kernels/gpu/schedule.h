// One way to put a kernel on a GPU. A run of stages is one launch, and each block takes a window of
// it. A stage walks its window in tiles, which are spread over the block's threads and their
// registers. A reduction advances in steps of one tile, and a chunk of steps is staged in shared
// memory at a time. docs/options.md describes each field for users.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/schedule.h"

namespace tuneyard::gpu {

/// Whether an operand passes through shared memory, and how it lies there.
enum class Staging {
  None,
  Direct,      ///< In the order that it has in its tensor.
  Transposed,  ///< In the order of the stage's output, with reduced axes outermost.
};

struct StageSchedule {
  FusionChoice fusion;

  // These are read from the first stage of a run.
  int64_t splits = 1;  ///< Parts of the longest reduced axis that go to different blocks.
  int64_t windows_per_block = 1;
  int grid_inner = kNoAxis;  ///< The axis along which neighbouring blocks lie.
  int64_t group = 1;  ///< Windows along the next axis out that neighbouring blocks go through.
  bool read_only = false;
  int64_t min_blocks = 1;  ///< That the compiler has to leave registers for on a multiprocessor.

  // By axis.
  Shape threads;
  Shape registers;  ///< Elements for each thread.
  Shape steps;      ///< In a staged chunk of a reduced axis.

  int lane_axis = kNoAxis;       ///< The axis along which neighbouring threads lie.
  int64_t vector = 1;            ///< The most neighbouring elements that a thread takes together.
  int64_t unroll = 1;            ///< Steps in one turn of the reduction's loops.
  std::vector<Staging> staging;  ///< By operand.
  int64_t padding = 0;           ///< Elements after each staged row.
  bool double_buffer = false;
  /// Instead of that, several chunks are on their way at once: `stages` less one.
  bool is_async = false;
  int64_t stages = 2;
  bool swizzles = false;  ///< Instead of padding, with matrix units.
  bool aligns_rows = false;

  /// With matrix units, the three below take the place of threads, registers, steps and staging.
  bool matrix = false;
  std::array<int64_t, 2> warps{1, 1};      ///< Along the rows and the columns.
  std::array<int64_t, 2> fragments{1, 1};  ///< For each warp.
  int64_t depth = 1;                       ///< Fragments in a staged chunk.

  /// A thread for each element of the output.
  static StageSchedule naive(const Stage& stage);
};

using Schedule = ScheduleOf<StageSchedule>;

/// The values that the fields can take, ascending.
Shape thread_counts(const Stage& stage, int axis);
Shape register_counts(const Stage& stage, int axis);
Shape step_counts(const Stage& stage, int axis);
Shape split_counts(const Stage& stage);
/// For warps, fragments and depth.
Shape fragment_counts(int64_t extent);
Shape vector_widths(const Stage& stage, const std::vector<TensorInfo>& buffers);
const Shape& paddings();
const Shape& unroll_counts();

}  // namespace tuneyard::gpu
