#include "kernels/cpu/cost_model.h"

#include <algorithm>
#include <cmath>

#include "kernels/cpu/limits.h"
#include "kernels/cpu/pairs.h"
#include "kernels/cpu/prefetch.h"

namespace tuneyard::cpu {
namespace {

// What recent cores have in common.
constexpr double kPerCycle = 2;  // Vector operations, and loads.
constexpr double kLatency = 4;
constexpr double kSpillLatency = 5;  // An accumulator that passes through memory holds its loop up.
constexpr double kCyclesPerMiss = 12;  // For a cache line, with several under way.
constexpr double kMostStreams = 8;     // That a cache's ways and its prefetcher keep apart.
// Arithmetic sets the pace of those, so more of them gain nothing, and were measured to be slower.
constexpr double kMostStreamsOfBytes = 4;

constexpr double kLeastReuseToWiden = 3;  // Register tiles that read a packed element.
constexpr double kLeastReuseOfNarrowCopy = 4;
/// Dot products whose operands both come back have all their rows in the same few cache sets.
constexpr double kCostOfDots = 0.2;
constexpr int kTilesKept = 6;

class CostModel {
 public:
  CostModel(const Stage& stage, const std::vector<TensorInfo>& buffers, const Shape& limits,
            const Target& target)
      : stage_(stage),
        buffers_(buffers),
        limits_(limits),
        target_(target),
        value_(stage, stage.value, buffers),
        epilogue_(stage, stage.epilogue, buffers),
        store_(stage, stage.target(buffers), buffers),
        parallel_(stage.parallel_axes()),
        pair_axis_(pair_axis(stage, buffers)) {}

  /// The few best register tiles.
  std::vector<RankedSchedule> best_along(int vector_axis, int reduce_inner = kNoAxis) {
    StageSchedule schedule = StageSchedule::naive(stage_);
    schedule.reduce_inner = reduce_inner;
    schedule.vector_axis = vector_axis;
    schedule.vector_bits = vector_axis == kNoAxis
                               ? target_.isa.vector_bits
                               : vector_bits_for(stage_, limits_[vector_axis], target_);
    if (const int longest = stage_.longest_reduced_axis();
        vector_axis < stage_.rank && is_guarded()) {
      schedule.reduce_inner = longest;
    }
    std::vector<int> axes = parallel_;
    for (const int axis : table_axes(stage_)) {
      if (vector_axis != kNoAxis && axis != vector_axis) schedule.registers[axis] = limits_[axis];
    }
    const int64_t used = product(schedule.registers);
    std::erase_if(axes, [&](int axis) {
      return axis == vector_axis || limits_[axis] == schedule.registers[axis];
    });
    constexpr int kMostTiledAxes = 4;
    if (count_of(axes) > kMostTiledAxes) axes.erase(axes.begin(), axes.end() - kMostTiledAxes);
    if (vector_axis != kNoAxis) axes.insert(axes.begin(), vector_axis);

    const double untiled = cycles(schedule);
    std::vector<RankedSchedule> best{{schedule, untiled}};
    try_tiles(schedule, axes, 0, used, 3, best);
    // A smaller tile may leave room to unroll a filter, which saves more than the model sees.
    schedule.unroll = whole_unroll(stage_, schedule);
    const auto has_room = [&](RankedSchedule each) {
      each.schedule.unroll = schedule.unroll;
      return compiles_quickly(stage_, each.schedule, buffers_);
    };
    if (schedule.unroll > 1 && std::ranges::none_of(best, has_room)) {
      std::vector<RankedSchedule> unrolled;
      try_tiles(schedule, axes, 0, used, 3, unrolled);
      unrolled.resize(std::min<size_t>(unrolled.size(), kTilesKept / 2));
      best.insert(best.end(), unrolled.begin(), unrolled.end());
    }
    for (RankedSchedule& each : best) arrange(each, stage_, buffers_, limits_, target_);
    return best;
  }

  /// If a window slides along the vectors, its other side: unrolled, that lets the rows of a tile
  /// share their loads. Otherwise kNoAxis.
  int window_across(int vector_axis) const {
    const std::vector<int> reduced = stage_.reduced_axes();
    if (reduced.size() < 2 || vector_axis >= stage_.rank || is_guarded()) return kNoAxis;
    const int across = reduced.end()[-2];
    const bool slides = std::ranges::any_of(value_.accesses, [&](const Access& access) {
      return slides_along(access, vector_axis) && access.read->uses(across);
    });
    return slides && stage_.extents[across] <= kWidestWindow ? across : kNoAxis;
  }

  double cycles_with_memory(StageSchedule& schedule) {
    double bytes = real(store_.accesses[0].source_bytes());
    for (const Access& access : value_.accesses) bytes += real(access.source_bytes());
    return std::hypot(is_seldom_needed(stage_) ? 0 : cycles(schedule), bytes / kBytesPerCycle);
  }

 private:
  /// Whether each step of the last reduced axis moves the vectors by one element.
  bool slides_along(const Access& access, int vector_axis) const {
    return vector_axis != kNoAxis && vector_axis < stage_.rank &&
           stage_.axis_count() > stage_.rank && access.strides.back() == 1 &&
           stage_.extents.back() > 1 && access.strides[vector_axis] >= 1 &&
           access.strides[vector_axis] <= kLongestShuffledStride;
  }

  bool is_guarded() const { return stage_.value->may_fault && stage_.value->op == Op::Select; }

  void try_tiles(StageSchedule& schedule, const std::vector<int>& axes, size_t from, int64_t used,
                 int sides, std::vector<RankedSchedule>& best) {
    for (size_t i = from; i < axes.size() && sides > 0; ++i) {
      const int axis = axes[i];
      const int64_t unit =
          axis == schedule.vector_axis ? lanes_of(stage_, schedule.vector_bits) : 1;
      for (const int64_t count : register_counts()) {
        if (count == 1) continue;
        if (used * count > target_.isa.vector_registers || (count - 1) * unit >= limits_[axis])
          break;
        schedule.registers[axis] = count;
        const double cost = cycles(schedule);
        const auto place = std::ranges::upper_bound(best, cost, {}, &RankedSchedule::cycles);
        if (place - best.begin() < kTilesKept && compiles_quickly(stage_, schedule, buffers_)) {
          best.insert(place, {schedule, cost});
          if (count_of(best) > kTilesKept) best.pop_back();
        }
        try_tiles(schedule, axes, i + 1, used * count, sides - 1, best);
      }
      schedule.registers[axis] = 1;
    }
  }

  /// Over the axes of `mask`, the product of `factors`.
  static double over(uint64_t mask, const std::vector<double>& factors) {
    double result = 1;
    for (size_t axis = 0; axis < factors.size(); ++axis)
      result *= ((mask >> axis) & 1) != 0 ? factors[axis] : 1;
    return result;
  }

  /// Instructions to move one vector.
  double moves(const Access& access, int axis, const Shape& tile) const {
    const auto stride = axis == kNoAxis ? 0 : access.strides[axis];
    if (stride == 0 || stride == 1) return 1;
    if (access.is_blocked) return 2.0 * lanes_;
    if (stride && std::abs(*stride) <= kLongestShuffledStride) return 2 * real(std::abs(*stride));
    for (size_t across = 0; stride && across < tile.size() && !access.read->may_fault; ++across) {
      if (access.strides[across] != 1 || tile[across] < kFewestTransposedColumns) continue;
      return (1 + std::log2(lanes_)) * real(round_up(tile[across], lanes_)) / real(tile[across]);
    }
    return 2.0 * lanes_;
  }

  /// The same for the result. A short stride is shuffled only if the tile fills its gaps.
  double stores(int axis, const Shape& tile) const {
    const Access& access = store_.accesses[0];
    const int64_t stride = axis == kNoAxis ? 0 : access.strides[axis].value_or(0);
    if (stride < 2 || stride > kLongestShuffledStride) return moves(access, axis, tile);
    for (size_t across = 0; across < tile.size(); ++across) {
      if (access.strides[across] == 1 && tile[across] == stride) return real(stride);
    }
    return 2.0 * lanes_;
  }

  /// Under an unrolled window, neighbouring elements of the tile load the same vectors.
  double share_of_fresh_loads(const Access& access, const StageSchedule& schedule,
                              const std::vector<double>& width) const {
    const int along = innermost_reduced_axis(stage_, schedule);
    if (along == kNoAxis || stage_.extents[along] > kWidestWindow ||
        schedule.vector_axis == kNoAxis || schedule.vector_axis >= stage_.rank ||
        (access.strides[schedule.vector_axis] != 1 &&
         !slides_along(access, schedule.vector_axis)) ||
        access.strides[along].value_or(0) <= 1)
      return 1;
    const double steps = real(stage_.extents[along]);
    for (const int axis : parallel_) {
      const double stride = real(access.strides[axis].value_or(0)) / real(*access.strides[along]);
      if (stride >= 1 && stride < steps && stride == std::floor(stride))
        return ((width[axis] - 1) * stride + steps) / (width[axis] * steps);
    }
    return 1;
  }

  /// Instructions to widen what a load of narrow elements has fetched. One element has to pass
  /// through an integer register.
  static double widening(const Access& access, int axis) {
    return axis != kNoAxis && access.read->uses(axis) ? 1 : 3;
  }

  /// The runs of neighbouring elements that a register tile touches in a buffer that is not small.
  double streams_of(const Access& access, const Shape& tile) const {
    const int64_t bytes = access.element_bytes;
    if (access.source_bytes() <= target_.l1_bytes / 2) return 0;
    double count = 1;
    for (size_t axis = 0; axis < tile.size(); ++axis) {
      const auto stride = access.strides[axis];
      if (!stride || std::abs(*stride) * bytes >= kCacheLine) count *= real(tile[axis]);
    }
    return count;
  }

  /// Cycles spent waiting for a large operand, of which the tiles make `loads`. What they read in
  /// order is prefetched while they compute, but a copy has nothing else to do.
  double waiting_for(const Access& access, const StageSchedule& schedule, bool packs,
                     double loads) const {
    const int64_t bytes = access.element_bytes;
    if (access.operand < 0 || access.source_bytes() <= target_.l2_bytes / 2) return 0;
    const double lines = real(access.source_bytes()) / kCacheLine;
    if (packs) return kCyclesPerMiss * lines;
    constexpr int64_t kMostRows = 32;  // That a prefetcher follows.
    const auto is_short = [&](int axis) {
      return access.strides[axis] && std::abs(*access.strides[axis]) * bytes <= 4 * kCacheLine;
    };
    const int64_t steps = product({stage_.extents.begin() + stage_.rank, stage_.extents.end()});
    if (steps <= kMostRows || std::ranges::any_of(stage_.reduced_axes(), is_short)) return 0;
    const bool by_vectors =
        schedule.vector_axis != kNoAxis && access.read->uses(schedule.vector_axis);
    return kCyclesPerMiss * lines + (by_vectors ? loads : loads / 2);
  }

  /// Cycles lost if a tile takes parts of several short rows of a distant buffer, or slides over
  /// them. It then goes back and forth within a page, which no prefetcher follows.
  double zigzag_in(const Access& access, int vector_axis, const Shape& tile) const {
    if (access.source_bytes() < kLeastDistantBytes || vector_axis == kNoAxis ||
        vector_axis >= stage_.rank || access.strides[vector_axis] != 1 ||
        (tile[vector_axis] >= stage_.extents[vector_axis] && !slides_along(access, vector_axis)))
      return 0;
    const bool zigzags = std::ranges::any_of(parallel_, [&](int axis) {
      const int64_t row = access.strides[axis].value_or(0) * access.element_bytes;
      return axis != vector_axis && tile[axis] > 1 && row > 0 && row < kShortestRun / 2;
    });
    return zigzags ? kCyclesPerMiss * real(access.source_bytes()) / kCacheLine : 0;
  }

  /// Also decides which operands `schedule` packs.
  double cycles(StageSchedule& schedule) {
    const int vector_axis = schedule.vector_axis;
    const Shape tile = register_tile(stage_, schedule);
    lanes_ = vector_axis == kNoAxis ? 1 : lanes_of(stage_, schedule.vector_bits);
    std::vector<double> turns(tile.size());  // Of each axis's loops.
    std::vector<double> width(tile.size());  // Registers along it, on average.
    for (int axis = 0; axis < count_of(tile); ++axis) {
      const int64_t in_limit = ceil_div(limits_[axis], tile[axis]);
      turns[axis] = real(in_limit) * real(stage_.extents[axis]) / real(limits_[axis]);
      width[axis] =
          real(ceil_div(limits_[axis], axis == vector_axis ? lanes_ : 1)) / real(in_limit);
    }
    constexpr uint64_t kAll = ~uint64_t{0};
    const uint64_t parallel = (uint64_t{1} << stage_.rank) - 1;
    const double cells = over(kAll, width);

    const bool fuses =
        stage_.reduction == Op::Add && (stage_.value->op == Op::Multiply || is_guarded());
    double operations = stage_.reduction && !fuses ? cells : 0;
    if (is_guarded() && vector_axis != kNoAxis && stage_.value->args[0]->uses(vector_axis))
      operations += cells / 2;
    double loads = 0;
    double packing = zigzag_in(store_.accesses[0], vector_axis, tile);
    for (const Access& access : value_.accesses) {
      choose_packing(access, schedule, turns, packing);
      if (slides_along(access, vector_axis)) packing += zigzag_in(access, vector_axis, tile);
    }
    const auto is_packed = [&](int operand) {
      return operand >= 0 && schedule.packing[operand] != Packing::None;
    };
    for (const auto& [mask, cost, within] : value_.operations)
      operations += is_packed(within) ? 0 : cost * over(mask, width);
    double widenings = 0;
    bool widens_bytes = false;
    double held = 0;  // All operands but the largest stay in registers while it streams past.
    double largest = 0;
    double window = 0;  // Registers that hold loads for later steps.
    // Stores count for less, and for nothing after a long reduction.
    double streams =
        streams_of(store_.accesses[0], tile) / std::max(2.0, over(~parallel, turns) / 16);
    for (const Access& access : value_.accesses) {
      if (is_packed(access.within)) continue;
      const double count = over(access.read->indices, width);
      const double fresh = share_of_fresh_loads(access, schedule, width);
      if (fresh < 1) window = std::max(window, count * (1 - fresh) / 2);
      const bool packs = is_packed(access.operand);
      if (access.is_narrow() && !packs) widenings += count * widening(access, vector_axis);
      widens_bytes |= access.element_bytes == 1 && !packs && vector_axis >= stage_.rank;
      // A vector that lies across two cache lines takes two loads.
      const double lines =
          slides_along(access, vector_axis) ? 1 + real(schedule.vector_bits) / 8 / kCacheLine : 1;
      loads += count * fresh * (packs ? 1 : lines * moves(access, vector_axis, tile));
      // Shuffles take a vector unit's time too.
      if (!packs) operations += count * fresh * (moves(access, vector_axis, tile) - 1) / 2;
      packing += waiting_for(access, schedule, packs, over(kAll, turns) * count);
      streams += packs ? 1 : streams_of(access, tile);
      held += count < cells ? count : 0;
      largest = std::max(largest, count < cells ? count : 0);
    }
    const double live =
        real(registers_used(stage_, schedule)) + std::ceil(held - largest + window) + 1;
    const double spills =
        stage_.reduction ? 2 * std::max(0.0, live - target_.isa.vector_registers) : 0;
    loads += spills;
    // A loop that widens has loads to spare, but a spill still holds its arithmetic up.
    if (widenings > 0) operations += widenings + spills;
    const double step =
        std::max({operations / kPerCycle, loads / kPerCycle, stage_.reduction ? kLatency : 0}) +
        (operations + loads) / 8 + 0.5 + (spills > 0 ? kSpillLatency : 0);

    const int stored_axis = vector_axis < stage_.rank ? vector_axis : kNoAxis;
    double finish =
        stores(stored_axis, tile) + (vector_axis >= stage_.rank ? 2 * std::log2(lanes_) : 0);
    for (const auto& operation : epilogue_.operations) finish += operation.cost / kPerCycle;
    for (const Access& access : epilogue_.accesses)
      finish += moves(access, stored_axis, tile) / kPerCycle;
    const double tile_end = finish * over(parallel, width) +
                            (stage_.reduction ? 2 * kLatency + cells - over(parallel, width) : 0);
    // Among near equals, prefer tiles with no remainder. Where nothing is reused, memory sets the
    // pace: a large tile only compiles slowly, and many rows at once upset the prefetcher.
    const double rows = cells / (vector_axis == kNoAxis ? 1 : width[vector_axis]);
    const auto is_ragged = [&](int axis) {
      return limits_[axis] > tile[axis] && limits_[axis] % tile[axis] != 0;
    };
    const auto comes_back = [&](const Access& access) {
      return access.operand >= 0 && over(~access.read->indices, turns) > 2;
    };
    const bool has_dots = vector_axis >= stage_.rank && vector_axis != pair_axis_ &&
                          std::ranges::count_if(value_.accesses, comes_back) > 1;
    const double bias =
        1 + (has_dots ? kCostOfDots : 0) +
        0.01 * real(std::ranges::count_if(parallel_, is_ragged)) +
        0.015 * std::max(0.0, streams - (widens_bytes ? kMostStreamsOfBytes : kMostStreams)) +
        (held > 0 && stage_.reduction ? 0.001 * cells : 0.015 * cells + 0.02 * rows);
    return (over(kAll, turns) * step + over(parallel, turns) * tile_end + packing) * bias;
  }

  /// Whether each step of the reduction reads another line of a large operand, which no prefetcher
  /// foresees.
  bool jumps(const Access& access, const StageSchedule& schedule) const {
    const int axis = innermost_reduced_axis(stage_, schedule);
    return axis != kNoAxis && access.source_bytes() > target_.l2_bytes / 2 &&
           std::abs(access.strides[axis].value_or(0)) * access.element_bytes > 4 * kCacheLine;
  }

  /// For an operand whose elements are broadcast, as a transposed left factor's are.
  void choose_narrow_packing(const Access& access, StageSchedule& schedule,
                             const std::vector<double>& turns, double& cost) const {
    const double elements = elements_of(access);
    if (schedule.vector_axis >= stage_.rank || !jumps(access, schedule) ||
        over(~access.read->indices, turns) < kLeastReuseOfNarrowCopy ||
        elements > real(access.source_elements) ||
        elements * real(access.element_bytes) > kMaxPackedBytes / 2.0)
      return;
    schedule.packing[access.operand] = Packing::Panel;
    cost += elements;
  }

  /// That a copy of it has.
  double elements_of(const Access& access) const {
    double elements = 1;
    for (int each = 0; each < stage_.axis_count(); ++each)
      elements *= access.read->uses(each) ? real(stage_.extents[each]) : 1;
    return elements;
  }

  /// Decides whether to pack `access`; if so, adds what that costs.
  void choose_packing(const Access& access, StageSchedule& schedule,
                      const std::vector<double>& turns, double& cost) const {
    if (access.operand < 0) return;
    Packing& level = schedule.packing[access.operand];
    level = Packing::None;
    const int axis = schedule.vector_axis;
    // Pairs are widened in registers for less than a wide copy takes to load.
    if (axis == kNoAxis || axis == pair_axis_) return;
    if (access.is_blocked && access.strides[axis] == 1 && !access.is_narrow()) return;
    const double reuse = over(~access.read->indices, turns);
    // A packed operand is widened once.
    const bool widens = access.is_narrow() &&
                        bytes_of(stage_.operands[access.operand]->type) >= 4 &&
                        reuse >= kLeastReuseToWiden;
    if (!access.read->uses(axis) && !widens)
      return choose_narrow_packing(access, schedule, turns, cost);
    const double elements = elements_of(access);
    if (elements * bytes_of(access.read->type) > kMaxPackedBytes * 16.0) return;
    double per_vector = widens ? 3 : 2;
    if (access.strides[axis] == 1 && !widens) {
      // Copying what is contiguous already only saves cache conflicts and page walks.
      const bool fits = elements * bytes_of(access.read->type) <= real(target_.l1_bytes);
      const bool has_long_rows = limits_[axis] > schedule.registers[axis] * lanes_;
      if (axis >= stage_.rank || reuse < 6 || fits || !has_long_rows ||
          elements > real(access.source_elements) || std::ranges::all_of(parallel_, [&](int each) {
            return each == axis || access.read->uses(each) || turns[each] < 6;
          })) {
        return;
      }
    } else if (access.strides[axis] != 1) {
      per_vector += std::ranges::count(access.strides, 1) > 0 ? std::log2(lanes_) : lanes_;
      // A copy with a window written out no longer fits where its source does.
      if (elements > real(access.source_elements)) per_vector += kCyclesPerMiss;
    }
    level = Packing::Panel;
    cost += per_vector * elements / lanes_;
  }

  const Stage& stage_;
  const std::vector<TensorInfo>& buffers_;
  const Shape& limits_;
  const Target& target_;
  Profile value_;
  Profile epilogue_;
  Profile store_;
  std::vector<int> parallel_;
  int pair_axis_;
  int lanes_ = 1;
};

/// It costs only what its condition and its epilogue do. A small tile keeps the code for the terms
/// short, and a cache tile of the reduction would repeat the test.
std::vector<RankedSchedule> rank_without_terms(const Stage& stage,
                                               const std::vector<TensorInfo>& buffers,
                                               const Shape& limits, const Target& target) {
  const ExprPtr test = make_cast(condition_of_reduction(stage),
                                 (stage.epilogue ? stage.epilogue : stage.value)->type);
  const Stage plain{
      .buffer = stage.buffer,
      .extents = stage.output_shape(),
      .rank = stage.rank,
      .value = stage.epilogue ? make_operation(Op::Add, {test, stage.epilogue}) : test};
  std::vector<RankedSchedule> ranked =
      rank_schedules(plain, buffers, {limits.begin(), limits.begin() + stage.rank}, target);
  for (auto& [schedule, cycles] : ranked) {
    schedule.tiles = stage.extents;
    schedule.registers.resize(stage.extents.size(), 1);
    schedule.packing.resize(stage.operands.size(), Packing::None);
  }
  std::erase_if(ranked, [&](const RankedSchedule& each) {
    return !compiles_quickly(stage, each.schedule, buffers);
  });
  return ranked;
}

}  // namespace

bool is_seldom_needed(const Stage& stage) {
  const ExprPtr condition = condition_of_reduction(stage);
  return condition && condition->op == Op::NotEqual && same(condition->args[0], condition->args[1]);
}

double cycles_of(const Stage& stage, const std::vector<TensorInfo>& buffers, const Shape& limits,
                 const Target& target, StageSchedule schedule) {
  return CostModel(stage, buffers, limits, target).cycles_with_memory(schedule);
}

std::vector<RankedSchedule> rank_schedules(const Stage& stage,
                                           const std::vector<TensorInfo>& buffers,
                                           const Shape& limits, const Target& target) {
  if (is_seldom_needed(stage)) return rank_without_terms(stage, buffers, limits, target);
  CostModel model(stage, buffers, limits, target);
  std::vector<RankedSchedule> ranked;
  for (const int axis : stage.long_axes()) {
    if (limits[axis] == 1) continue;
    std::ranges::move(model.best_along(axis), std::back_inserter(ranked));
    if (const int across = model.window_across(axis); across != kNoAxis)
      std::ranges::move(model.best_along(axis, across), std::back_inserter(ranked));
  }
  std::ranges::move(model.best_along(kNoAxis), std::back_inserter(ranked));
  std::erase_if(ranked, [&](const RankedSchedule& each) {
    return !compiles_quickly(stage, each.schedule, buffers);
  });
  std::ranges::stable_sort(ranked, {}, &RankedSchedule::cycles);
  return ranked;
}

}  // namespace tuneyard::cpu
