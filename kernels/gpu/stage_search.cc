#include "kernels/gpu/stage_search.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/tile/passes.h"

namespace tuneyard::gpu {
namespace {

/// The largest of `values` that is at most `wanted`.
int64_t at_most(const Shape& values, int64_t wanted) {
  return *std::prev(std::upper_bound(values.begin() + 1, values.end(), wanted));
}

/// A field of a schedule, with the values that it can take.
struct Knob {
  std::function<int64_t&(StageSchedule&)> field;
  Shape values;

  /// To the nearest value that is at least a third away. False at the end of the values.
  bool turn(StageSchedule& schedule, int direction) const {
    int64_t& value = field(schedule);
    const auto next =
        std::ranges::upper_bound(values, direction > 0 ? value + value / 3 : value * 3 / 4);
    if (direction > 0 ? next == values.end() : value == values.front()) return false;
    value = direction > 0 ? *next : *std::prev(std::max(next, values.begin() + 1));
    return true;
  }
};

class StageSearch {
 public:
  StageSearch(const Lowered& lowered, int index, const Stage& stage,
              const CostFunction& cost_function)
      : lowered_(lowered),
        contraction_(lowered.contractions[index]),
        stage_(stage),
        cost_function_(cost_function),
        widths_(vector_widths(lowered.stages[index], lowered.buffers)) {}

  std::vector<RankedSchedule> run(size_t count) const {
    std::vector<RankedSchedule> ranked;
    for (StageSchedule& idea : ideas()) {
      const double cycles = cost_function_(idea);
      ranked.push_back({std::move(idea), cycles});
    }
    std::ranges::stable_sort(ranked, {}, &RankedSchedule::cycles);
    ranked.resize(std::min(ranked.size(), count));
    for (RankedSchedule& each : ranked) improve(each);
    std::ranges::stable_sort(ranked, {}, &RankedSchedule::cycles);
    return ranked;
  }

 private:
  /// One thread, with everything switched on that never hurts.
  StageSchedule blank() const {
    StageSchedule schedule = StageSchedule::naive(stage_);
    std::ranges::fill(schedule.threads, 1);
    schedule.read_only = true;
    schedule.vector = at_most(widths_, 4);
    schedule.unroll = 4;
    schedule.group = 8;
    schedule.aligns_rows = lowered_.online.base.varying.empty() &&
                           product(stage_.extents) >= tile::kWorthAligning &&
                           tile::misaligned_axis(stage_, lowered_.buffers, kVectorBytes) != kNoAxis;
    return schedule;
  }

  /// Gives the axes that have no threads yet what is left of `threads`, the last axis first.
  void fill(StageSchedule& schedule, int64_t threads) const {
    for (int axis = stage_.rank - 1; axis >= 0; --axis) {
      if (schedule.threads[axis] > 1) continue;
      const int64_t needed = ceil_div(stage_.extents[axis], schedule.registers[axis]);
      schedule.threads[axis] =
          at_most(thread_counts(stage_, axis),
                  std::min(threads / product(schedule.threads), ceil_power_of_two(needed)));
    }
  }

  void give(StageSchedule& schedule, int axis, int64_t threads, int64_t registers) const {
    const int64_t extent = stage_.extents[axis];
    schedule.registers[axis] = at_most(register_counts(stage_, axis), std::min(registers, extent));
    schedule.threads[axis] =
        at_most(thread_counts(stage_, axis),
                std::min(threads, ceil_power_of_two(ceil_div(extent, schedule.registers[axis]))));
  }

  std::vector<StageSchedule> ideas() const {
    std::vector<StageSchedule> all{blank()};
    const std::vector<int> outputs = stage_.parallel_axes();
    if (!outputs.empty()) give(all[0], outputs.back(), 128, all[0].vector);
    fill(all[0], 128);
    if (const std::vector<int> reduced = stage_.reduced_axes(); !reduced.empty()) {
      StageSchedule& together = all.emplace_back(blank());
      together.lane_axis = stage_.longest_reduced_axis();
      give(together, together.lane_axis, lowered_.target.warp, together.vector);
      fill(together, 128);
    }
    if (!stage_.operands.empty()) {
      all.push_back(tiled(Staging::Transposed, 4));
      if (stage_.reduction)
        all.insert(all.end(), {tiled(Staging::Transposed, 8), tiled(Staging::None, 4)});
    }
    if (contraction_) all.push_back(on_matrix_units());
    all.push_back(blank());
    fill(all.back(), 128);
    all.back().unroll = 1;
    return all;
  }

  /// A register tile across which each operand is used several times.
  StageSchedule tiled(Staging staging, int64_t registers) const {
    StageSchedule schedule = blank();
    const std::vector<int> outputs = stage_.parallel_axes();
    for (const ExprPtr& operand : stage_.operands) {
      const auto is_free = [&](int axis) { return !operand->uses(axis); };
      const auto axis = std::find_if(outputs.rbegin(), outputs.rend(), is_free);
      if (axis != outputs.rend()) give(schedule, *axis, 16, registers);
    }
    if (!stage_.reduction) {
      for (size_t i = outputs.size(); i > 0 && i + 2 > outputs.size(); --i)
        give(schedule, outputs[i - 1], 16, 2);
    }
    fill(schedule, 128);
    std::ranges::fill(schedule.staging, staging);
    int64_t terms = 16;
    for (int axis = stage_.axis_count() - 1; axis >= stage_.rank; --axis) {
      const int64_t extent = stage_.extents[axis];
      if (extent <= 4) give(schedule, axis, 1, axis == stage_.axis_count() - 1 ? extent : 1);
      schedule.steps[axis] = at_most(step_counts(stage_, axis), std::max(terms, int64_t{1}));
      terms = ceil_div(terms, extent);
    }
    schedule.padding = stage_.reduction ? 4 : 1;
    schedule.double_buffer = stage_.reduction && staging != Staging::None;
    schedule.unroll = staging == Staging::None ? 2 : 4;
    return schedule;
  }

  StageSchedule on_matrix_units() const {
    StageSchedule schedule = blank();
    fill(schedule, 128);
    schedule.matrix = schedule.double_buffer = true;
    schedule.padding = contraction_->is_tf32 ? 4 : 8;
    schedule.is_async = schedule.swizzles = lowered_.target.is_nvidia();
    schedule.stages = 3;
    for (const int side : {0, 1}) {
      schedule.warps[side] = schedule.fragments[side] =
          at_most(fragment_counts(stage_.extents[contraction_->sides[side]]), 2);
    }
    schedule.depth = at_most(fragment_counts(stage_.extents[contraction_->depth]), 2);
    return schedule;
  }

  /// Those of which a tile is made come first, in pairs for one axis.
  std::vector<Knob> knobs(const StageSchedule& start) const {
    std::vector<Knob> all;
    const auto add = [&](auto member, int i, Shape values) {
      all.push_back(
          {[=](StageSchedule& s) -> int64_t& { return (s.*member)[i]; }, std::move(values)});
    };
    const auto add_number = [&](int64_t StageSchedule::* member, Shape values) {
      all.push_back({[=](StageSchedule& s) -> int64_t& { return s.*member; }, std::move(values)});
    };
    for (int side = 0; side < 2 && start.matrix; ++side) {
      const Shape counts = fragment_counts(stage_.extents[contraction_->sides[side]]);
      add(&StageSchedule::warps, side, counts);
      add(&StageSchedule::fragments, side, counts);
    }
    for (const int axis : start.matrix ? std::vector<int>() : stage_.long_axes()) {
      add(&StageSchedule::threads, axis, thread_counts(stage_, axis));
      add(&StageSchedule::registers, axis, register_counts(stage_, axis));
    }
    if (start.matrix) {
      add_number(&StageSchedule::depth, fragment_counts(stage_.extents[contraction_->depth]));
    } else if (is_staged(start)) {
      for (const int axis : stage_.reduced_axes())
        add(&StageSchedule::steps, axis, step_counts(stage_, axis));
    }
    if (is_staged(start)) add_number(&StageSchedule::padding, paddings());
    add_number(&StageSchedule::vector, widths_);
    if (stage_.reduction) {
      add_number(&StageSchedule::unroll, doublings(1, 16));
      add_number(&StageSchedule::splits, split_counts(stage_));
    }
    return all;
  }

  static bool is_staged(const StageSchedule& schedule) {
    return schedule.matrix ||
           std::ranges::count(schedule.staging, Staging::None) < std::ssize(schedule.staging);
  }

  void improve(RankedSchedule& best) const {
    constexpr int kMostRounds = 4;
    const std::vector<Knob> all = knobs(best.schedule);
    const int paired = best.schedule.matrix ? 4 : 2 * count_of(stage_.long_axes());
    bool improved = true;
    const auto attempt = [&](const std::function<bool(StageSchedule&)>& change) {
      StageSchedule changed = best.schedule;
      if (!change(changed)) return false;
      const double cycles = cost_function_(changed);
      if (!(cycles < 0.995 * best.cycles)) return false;
      best = {std::move(changed), cycles};
      return improved = true;
    };
    for (int round = 0; round < kMostRounds && std::exchange(improved, false); ++round) {
      for (int i = 0; i < count_of(all); ++i) {
        for (const int direction : {1, -1}) {
          while (attempt([&](StageSchedule& s) { return all[i].turn(s, direction); })) {
          }
        }
        // Trades within an axis, and with the same knob of the neighbouring axes.
        for (const int j : {i ^ 1, i - 2, i + 2, i - 4, i + 4}) {
          if (i >= paired || j < 0 || j >= paired) continue;
          attempt([&](StageSchedule& s) { return all[i].turn(s, 1) && all[j].turn(s, -1); });
        }
      }
      for (size_t i = 0;
           i < stage_.operands.size() && is_staged(best.schedule) && !best.schedule.matrix; ++i) {
        for (const Staging way : {Staging::None, Staging::Direct, Staging::Transposed})
          attempt([&](StageSchedule& s) { return std::exchange(s.staging[i], way) != way; });
      }
      attempt([&](StageSchedule& s) {
        s.double_buffer = !s.double_buffer;
        return is_staged(s);
      });
    }
  }

  const Lowered& lowered_;
  const std::optional<Contraction>& contraction_;
  const Stage& stage_;
  const CostFunction& cost_function_;
  Shape widths_;
};

}  // namespace

std::vector<RankedSchedule> rank_schedules(const Lowered& lowered, int index, const Stage& stage,
                                           const CostFunction& cost_function, size_t count) {
  return StageSearch(lowered, index, stage, cost_function).run(count);
}

}  // namespace tuneyard::gpu
