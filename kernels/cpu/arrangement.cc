// The rest of a stage's schedule, once the cost model has picked a register tile.
#include <algorithm>
#include <cmath>

#include "kernels/cpu/cost_model.h"
#include "kernels/cpu/limits.h"
#include "kernels/cpu/pairs.h"

namespace tuneyard::cpu {
namespace {

// What recent cores have in common.
constexpr double kBytesPerCycle = 16;
constexpr double kCyclesPerThread = 8000;

constexpr int64_t kShort = 4;  // Of a loop.

class Arranger {
 public:
  Arranger(const Stage& stage, const std::vector<TensorInfo>& buffers, const Shape& limits,
           const Target& target)
      : stage_(stage),
        buffers_(buffers),
        limits_(limits),
        target_(target),
        value_(stage, stage.value, buffers),
        stored_bytes_(Profile(stage, stage.target(buffers), buffers).accesses[0].source_bytes()),
        parallel_(stage.parallel_axes()) {}

  void arrange(RankedSchedule& ranked) const {
    StageSchedule& schedule = ranked.schedule;
    const Shape tile = register_tile(stage_, schedule);
    const int vector_axis = schedule.vector_axis;
    // The operand that is loaded by vectors should stay in the cache while the other streams by.
    ExprPtr kept;
    for (const ExprPtr& operand : stage_.operands) {
      if (vector_axis != kNoAxis && operand->uses(vector_axis)) kept = operand;
    }
    // Unless a larger one is widened: a wide copy of all of it would be too much.
    const Access* widened = largest_if_widened(schedule);
    if (widened) kept = stage_.operands[widened->operand];
    for (const int axis : parallel_) {
      if (kept && !kept->uses(axis) && limits_[axis] > tile[axis])
        schedule.register_order.inner = axis;
    }
    const std::vector<int> order = schedule.register_order.arrange(parallel_);
    const int reduced = stage_.longest_reduced_axis();
    if (kept && kept->uses(reduced)) {
      int64_t panel = bytes_of(kept->type);
      for (int axis = 0; axis < stage_.axis_count(); ++axis) {
        if (kept->uses(axis) && axis != reduced)
          panel *= axis < stage_.rank ? tile[axis] : stage_.extents[axis];
        panel = std::min(panel, target_.l2_bytes);
      }
      schedule.tiles[reduced] =
          std::clamp<int64_t>(target_.l2_bytes / 4 / panel, 1, stage_.extents[reduced]);
      schedule.tile_order.outer = reduced;
    }
    for (int i = 0; i < count_of(stage_.operands); ++i) {
      if (schedule.packing[i] == Packing::None) continue;
      if (repacks(stage_.operands[i], order, tile) && !(widened && widened->operand == i))
        schedule.packing[i] = Packing::Whole;
      if (packed_bytes(stage_, schedule, i) > kMaxPackedBytes) schedule.packing[i] = Packing::Panel;
      if (packed_bytes(stage_, schedule, i) > kMaxPackedBytes) schedule.packing[i] = Packing::None;
    }
    schedule.has_pairs = vector_axis != kNoAxis && vector_axis == pair_axis(stage_, buffers_);
    unroll_short_loops(schedule);
    share_out(ranked, order, tile);
  }

 private:
  /// The largest read, if it is narrow and is packed.
  const Access* largest_if_widened(const StageSchedule& schedule) const {
    const auto largest = std::ranges::max_element(value_.accesses, {}, &Access::source_elements);
    const bool is_widened = largest != value_.accesses.end() && largest->is_narrow() &&
                            largest->operand >= 0 &&
                            schedule.packing[largest->operand] != Packing::None;
    return is_widened ? &*largest : nullptr;
  }

  /// Whether a panel would be packed several times over, because of a loop further out.
  bool repacks(const ExprPtr& operand, const std::vector<int>& order, const Shape& tile) const {
    bool outside = false;
    for (const int axis : order) {
      if (operand->uses(axis) ? outside : limits_[axis] < stage_.extents[axis]) return true;
      outside = outside || (!operand->uses(axis) && stage_.extents[axis] > tile[axis]);
    }
    return false;
  }

  /// If they are too large for that, a long loop goes inside them.
  void unroll_short_loops(StageSchedule& schedule) const {
    schedule.unroll = whole_unroll(stage_, schedule);
    if (schedule.unroll == 1 || compiles_quickly(stage_, schedule, buffers_)) return;
    const int longest = stage_.longest_reduced_axis();
    if (schedule.vector_axis < stage_.rank && stage_.extents[longest] >= 2 * kShort &&
        schedule.registers[innermost_reduced_axis(stage_, schedule)] == 1) {
      schedule.reduce_inner = longest;
      schedule.unroll = 1;
    }
    while (schedule.unroll > 1 && !compiles_quickly(stage_, schedule, buffers_))
      schedule.unroll /= 2;
  }

  /// The bytes that every thread has to fetch, or to pack too, if `axis` is shared out.
  double duplicated_by(int axis, const StageSchedule& schedule) const {
    double bytes = 0;
    for (const Access& access : value_.accesses) {
      const bool packs = access.operand >= 0 && schedule.packing[access.operand] == Packing::Panel;
      if (!access.read->uses(axis)) bytes += real(access.source_bytes()) * (packs ? 2 : 1);
    }
    return bytes;
  }

  void share_out(RankedSchedule& ranked, const std::vector<int>& order, const Shape& tile) const {
    StageSchedule& schedule = ranked.schedule;
    double moved = real(stored_bytes_) * (stage_.reduction ? 1 : 2);
    // A product with few rows takes as long as its matrix takes to read.
    for (const Access& access : value_.accesses) {
      if (stage_.reduction && !stage_.operands.empty())
        moved =
            std::max(moved, std::min(real(access.source_bytes()),
                                     real(product(stage_.extents)) * real(access.element_bytes)));
    }
    schedule.threads = threads_for(std::max(ranked.cycles, moved / kBytesPerCycle), target_);
    int64_t tiles = 1;
    double least = HUGE_VAL;
    for (const int axis : order) {
      const int64_t count = ceil_div(stage_.extents[axis], tile[axis]);
      const bool shares_evenly = count % schedule.threads == 0 || count >= 8 * schedule.threads;
      // An outer axis keeps a thread's part in one piece, so an inner one has to be much better.
      if (const double bytes = duplicated_by(axis, schedule);
          shares_evenly && 1.5 * bytes < least) {
        schedule.spread_axis = axis;
        least = bytes > real(target_.l1_bytes) * 4 ? bytes : 0;
      }
      tiles *= count;
    }
    if (tiles < schedule.threads && stage_.longest_reduced_axis() != kNoAxis)
      schedule.splits = ceil_div(schedule.threads, tiles);
  }

  const Stage& stage_;
  const std::vector<TensorInfo>& buffers_;
  const Shape& limits_;
  const Target& target_;
  Profile value_;
  int64_t stored_bytes_;
  std::vector<int> parallel_;
};

}  // namespace

void arrange(RankedSchedule& ranked, const Stage& stage, const std::vector<TensorInfo>& buffers,
             const Shape& limits, const Target& target) {
  Arranger(stage, buffers, limits, target).arrange(ranked);
}

int64_t vector_bits_for(const Stage& stage, int64_t length, const Target& target) {
  int64_t bits = target.isa.vector_bits;
  while (bits > 128 && length <= lanes_of(stage, bits) / 2) bits /= 2;
  return bits;
}

int64_t whole_unroll(const Stage& stage, const StageSchedule& schedule) {
  int64_t steps = 1;
  const std::vector<int> axes =
      LoopOrder{.inner = innermost_reduced_axis(stage, schedule)}.arrange(stage.reduced_axes());
  for (int i = count_of(axes) - 1; i >= 0 && stage.extents[axes[i]] <= kShort && steps <= kShort;
       --i) {
    steps *= stage.extents[axes[i]];
  }
  return ceil_power_of_two(steps);
}

int64_t threads_for(double cycles, const Target& target) {
  const auto worthwhile =
      static_cast<int64_t>(std::clamp<double>(cycles / kCyclesPerThread, 1, 2 * kMaxThreads));
  return std::min<int64_t>(target.threads, floor_power_of_two(worthwhile));
}

}  // namespace tuneyard::cpu
