// One way to put a kernel on a CPU. From the outside in, a run of stages is cut into tasks, then
// into the tiles that its stages share; a stage is cut into cache tiles, then register tiles, and
// its reduction runs inside those. docs/options.md describes each field for users.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/cpu/target.h"
#include "kernels/schedule.h"

namespace tuneyard::cpu {

/// How much of an operand is copied at a time into the order in which it will be read.
enum class Packing {
  None,
  Panel,  ///< What one register tile reads.
  Tile,   ///< What one cache tile reads.
  Whole,  ///< All of it, beforehand, for all threads.
};

/// What the last register tile does where an extent is no multiple of its size.
enum class Remainder {
  Shorten,  ///< It has code of its own, with partial vectors.
  Overlap,  ///< It steps back and computes some elements again.
};

/// Loops run in the order of their axes, but for one moved outermost and one innermost.
struct LoopOrder {
  int outer = kNoAxis;
  int inner = kNoAxis;

  std::vector<int> arrange(std::vector<int> axes) const;
};

struct StageSchedule {
  FusionChoice fusion;

  // These are read from the first stage of a run.
  int64_t threads = 1;
  int64_t tasks_per_thread = 1;
  int spread_axis = kNoAxis;  ///< Cut into tasks first. With none, the longest chunks are halved.
  int64_t splits = 1;         ///< Parts of the longest reduced axis that are summed apart.

  Shape tiles;  ///< By axis, in elements.
  LoopOrder tile_order;
  Shape registers;  ///< By axis: vectors on the vector axis, else elements.
  LoopOrder register_order;
  int vector_axis = kNoAxis;
  int64_t vector_bits = 128;
  Remainder remainder = Remainder::Shorten;
  int reduce_inner = kNoAxis;
  int64_t unroll = 1;            ///< Steps of the reduction in one turn of its loops.
  std::vector<Packing> packing;  ///< By operand.
  bool has_pairs = false;        ///< See pairs.h.
  bool prefetches = false;       ///< See prefetch.h.
  bool streams_stores = false;   ///< The first stage's counts for the whole kernel.
  bool is_nontemporal = false;   ///< One option sets it for all stages outside sweeps.

  /// Plain loops in the order of the axes.
  static StageSchedule naive(const Stage& stage);
};

using Schedule = ScheduleOf<StageSchedule>;

/// Which reads can be packed; a `Fusion::OperandTest`.
bool is_operand(const Pipeline& pipeline, const Stage& stage, const ExprPtr& read);

/// A kernel made ready for one CPU: what all its schedules have in common.
struct Lowered {
  Lowered(const Kernel& kernel, const Target& cpu);
  Lowered(const Lowered&) = delete;
  Lowered& operator=(const Lowered&) = delete;

  Target target;
  Fusion fusion;
  tile::OnlineLaunches online;
  std::vector<Stage> stages;  ///< Those that have options.
};

/// The condition under which alone a stage's terms count, if it is the same for all of an
/// element's. A register tile where it never holds skips the reduction.
ExprPtr condition_of_reduction(const Stage& stage);

/// The reduced axis that runs innermost, which alone can have several accumulators, or kNoAxis.
int innermost_reduced_axis(const Stage& stage, const StageSchedule& schedule);

/// The elements in a vector of `bits` for this stage, whose own type sets the width of a lane.
int lanes_of(const Stage& stage, int64_t bits);

/// The register tile in elements, by axis.
Shape register_tile(const Stage& stage, const StageSchedule& schedule);

/// The values that a register tile's sides can take.
const std::vector<int64_t>& register_counts();

}  // namespace tuneyard::cpu
