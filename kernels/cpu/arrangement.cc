// The rest of a stage's schedule, once the cost model has picked a register tile.
#include <algorithm>
#include <cmath>

#include "kernels/cpu/cost_model.h"
#include "kernels/cpu/limits.h"
#include "kernels/cpu/pairs.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/tiling.h"

namespace tuneyard::cpu {
namespace {

// What recent cores have in common.
constexpr double kCyclesPerThread = 8000;

constexpr double kMostExcess = 1.125;
constexpr int64_t kFewestRows = 8;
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
    if (kept && !stays_whole(kept, schedule)) keep_panels(kept, schedule, tile);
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
    if (const int64_t row = bytes_of_reduced_rows(schedule);
        row > 0 && limits_[vector_axis] > tile[vector_axis]) {
      // Each register tile takes its columns of a few rows, before the next rows are read.
      schedule.tiles[reduced] =
          std::min(std::max(target_.l2_bytes / 8 / row, kFewestRows), stage_.extents[reduced]);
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
    const Access* panels = kept ? access_of(kept) : nullptr;
    const auto is_distant = [](const Access& each) {
      return each.operand >= 0 && each.source_bytes() >= kLeastDistantBytes;
    };
    if (vector_axis != kNoAxis && vector_axis < stage_.rank) {
      // What lies behind a short shared tile is written much later, or by another thread.
      const bool is_cut_short = !stage_.reduction &&
                                limits_[vector_axis] < stage_.extents[vector_axis] &&
                                limits_[vector_axis] * int64_t{sizeof(float)} < kShortestRun;
      schedule.prefetches =
          (!is_cut_short && stored_bytes_ >= kLeastPrefetchedBytes) ||
          (panels != nullptr && panels->source_bytes() >= kLeastPrefetchedBytes) ||
          std::ranges::any_of(value_.accesses, is_distant);
    }
    share_out(ranked, order, tile);
  }

 private:
  const Access* access_of(const ExprPtr& operand) const {
    const auto is_it = [&](const Access& access) { return same(access.read, operand); };
    const auto found = std::ranges::find_if(value_.accesses, is_it);
    return found == value_.accesses.end() ? nullptr : &*found;
  }

  /// Whether all that one row of tiles reads of `kept` is in the level-1 cache for the next row,
  /// with no copy. Rows are then finished one by one, which reads and writes the others in order.
  bool stays_whole(const ExprPtr& kept, const StageSchedule& schedule) const {
    const Access* access = access_of(kept);
    if (access == nullptr || schedule.packing[access->operand] != Packing::None) return false;
    double bytes = real(access->element_bytes);
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (kept->uses(axis) && (axis >= stage_.rank || axis == schedule.vector_axis))
        bytes *= real(limits_[axis]);
    }
    return !parallel_.empty() && schedule.vector_axis == parallel_.back() &&
           bytes <= real(target_.l1_bytes) / 2;
  }

  /// Puts the loops that reuse a panel of `kept` inside those that move on to the next.
  void keep_panels(const ExprPtr& kept, StageSchedule& schedule, const Shape& tile) const {
    std::vector<int> reusing;
    std::vector<int> moving;
    for (const int axis : parallel_) {
      if (limits_[axis] > tile[axis]) (kept->uses(axis) ? moving : reusing).push_back(axis);
    }
    if (reusing.empty()) return;
    schedule.register_order.inner = reusing.back();
    const Access* access = access_of(kept);
    if (reusing.size() > 1 && moving.size() == 1 && access != nullptr &&
        access->source_bytes() > target_.l2_bytes / 2)
      schedule.register_order.outer = moving[0];
  }

  /// If the stage reduces the many rows of a large tensor to one, the bytes of each; else 0.
  int64_t bytes_of_reduced_rows(const StageSchedule& schedule) const {
    const int reduced = stage_.longest_reduced_axis();
    const int axis = schedule.vector_axis;
    if (reduced == kNoAxis || stage_.extents[reduced] < 4 * kFewestRows || axis == kNoAxis ||
        axis >= stage_.rank || !stage_.operands.empty())
      return 0;
    for (const Access& access : value_.accesses) {
      if (access.source_bytes() > target_.l2_bytes && access.strides[axis] == 1 &&
          access.strides[reduced] >= stage_.extents[axis])
        return stage_.extents[axis] * access.element_bytes;
    }
    return 0;
  }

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

  /// The largest share of `axis` over an even one.
  double excess_along(int axis, const Shape& tile, int64_t threads) const {
    const int64_t extent = stage_.extents[axis];
    return real(std::min(round_up(ceil_div(extent, threads), tile[axis]), extent) * threads) /
           real(extent);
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
      const bool shares_evenly = excess_along(axis, tile, schedule.threads) <= kMostExcess;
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
    if (limits_ != stage_.extents || tiles < schedule.threads) return;
    if (const int64_t row = bytes_of_reduced_rows(schedule);
        row > 0 && parallel_.size() == 1 && row / schedule.threads < kShortestRun) {
      schedule.splits = schedule.threads;
      return;
    }
    // The busiest thread sets the time.
    Shape grains = tile;
    std::fill(grains.begin() + stage_.rank, grains.end(), 0);
    const auto excess_with = [&](int first_axis) {
      const TaskGrid grid(stage_.extents, grains, schedule.threads, first_axis);
      double share = real(round_up(grid.count(), schedule.threads));
      for (const int axis : order)
        share *= std::min(real(grid.chunks()[axis]) / real(stage_.extents[axis]), 1.0);
      return share;
    };
    for (const int axis : schedule.spread_axis == kNoAxis ? order : std::vector<int>()) {
      if (excess_with(axis) < excess_with(schedule.spread_axis)) schedule.spread_axis = axis;
    }
    ranked.cycles *= excess_with(schedule.spread_axis);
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
  for (int i = count_of(axes) - 1; i >= 0 && steps <= kShort; --i) {
    const bool is_window = steps == 1 && axes.size() > 1 && schedule.vector_axis < stage.rank;
    if (stage.extents[axes[i]] > (is_window ? kWidestWindow : kShort)) break;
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
