// Picks a stage's schedule without measuring, by counting the instructions that each vector axis
// and register tile would need. The counts only have to rank the choices; they are not times.
#pragma once

#include <vector>

#include "kernels/cpu/schedule.h"
#include "kernels/cpu/target.h"

namespace tuneyard::cpu {

/// An innermost loop up to this long is unrolled whole.
inline constexpr int64_t kWidestWindow = 8;

/// In bytes. Prefetchers fetch beyond the end of a shorter run, and so take the next thread's
/// share.
inline constexpr int64_t kShortestRun = 2048;

/// To wake the threads, and to wait for the last of them.
inline constexpr double kCyclesPerPhase = 2000;
/// That one thread moves to or from the outer caches.
inline constexpr double kBytesPerCycle = 16;
/// A schedule that seems this many times as slow as another is never faster.
inline constexpr double kWorthTrying = 2.5;

struct RankedSchedule {
  StageSchedule schedule;
  double cycles = 0;  ///< On one thread.
};

/// The few best schedules for each vector axis, cheapest first. The stage runs `limits` at a time
/// along each axis: its extents, or less where it shares tiles with other stages.
std::vector<RankedSchedule> rank_schedules(const Stage& stage,
                                           const std::vector<TensorInfo>& buffers,
                                           const Shape& limits, const Target& target);

/// What the stage takes on one thread, with the vectors and the register tile of `schedule`, and
/// with the time that its buffers take to move.
double cycles_of(const Stage& stage, const std::vector<TensorInfo>& buffers, const Shape& limits,
                 const Target& target, StageSchedule schedule);

/// Whether a reduction's terms count only where some value is NaN, which is taken to be rare.
bool is_seldom_needed(const Stage& stage);

/// Settles loop order, cache tiles, unrolling and threads, once the register tile is picked.
void arrange(RankedSchedule& ranked, const Stage& stage, const std::vector<TensorInfo>& buffers,
             const Shape& limits, const Target& target);

/// The target's widest vectors, or narrower ones if `length` elements would half fill those.
int64_t vector_bits_for(const Stage& stage, int64_t length, const Target& target);

/// What unrolls the short innermost loops, such as a filter's, whole.
int64_t whole_unroll(const Stage& stage, const StageSchedule& schedule);

/// How many threads so much work is worth waking.
int64_t threads_for(double cycles, const Target& target);

}  // namespace tuneyard::cpu
