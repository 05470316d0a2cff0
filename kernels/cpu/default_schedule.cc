#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "kernels/cpu/cost_model.h"
#include "kernels/cpu/option_space.h"
#include "kernels/cpu/streams.h"

namespace tuneyard::cpu {
namespace {

constexpr double kCyclesToStartStreams = 2000;

/// A way to run the stages of one group, with each stage's choices from best to worst.
struct GroupPlan {
  std::optional<Shape> tiles;  // Set if the stages share their loops.
  std::vector<std::vector<RankedSchedule>> ranked;
  int64_t threads = 1;
  double cycles = 0;
};

/// Another choice for one member of a run, or with the rank 0, the run's other plan.
struct Alternative {
  double promise = 0;
  size_t run = 0;
  size_t member = 0;
  size_t rank = 0;
};

/// A choice promises more if its stage is slow, and if it is the first with its vector axis and
/// unrolling.
void add_alternatives(const std::vector<RankedSchedule>& ranked, Alternative like,
                      std::vector<Alternative>& all) {
  const double least = ranked.front().cycles;
  const auto kind_of = [](const StageSchedule& each) {
    return std::pair(each.vector_axis, each.unroll);
  };
  std::map<std::pair<int, int64_t>, int> seen{{kind_of(ranked.front().schedule), 1}};
  for (like.rank = 1; like.rank < ranked.size(); ++like.rank) {
    const auto& [schedule, cycles] = ranked[like.rank];
    if (cycles >= kWorthTrying * least) return;
    like.promise = least * std::pow(least / cycles, 2) / ++seen[kind_of(schedule)];
    all.push_back(like);
  }
}

/// Whether the stage only pads an image along its outer axes, for a window that takes few steps for
/// each element. Testing for the border then costs less than a copy.
bool is_cheap_padding(const Pipeline& pipeline, const Stage& stage) {
  constexpr double kMostRepeats = 64;
  const ExprPtr& value = stage.value;
  const std::vector<int> axes = stage.parallel_axes();
  if (stage.reduction || value->op != Op::Select || axes.empty() ||
      !reads_in(value->args[0]).empty() || value->args[0]->uses(axes.back()) ||
      value->args[1]->op != Op::Read || value->args[2]->op != Op::Constant)
    return false;
  double evaluations = 0;
  for (const int index : pipeline.readers_of(stage.buffer)) {
    const Stage& reader = pipeline.stages[index];
    // Only a reader whose vectors run along the same axis has a test that all lanes share.
    if (reader.rank == 0 || reader.extents[reader.rank - 1] != stage.extents[axes.back()])
      return false;
    for (const ExprPtr& read : reads_in(reader.value)) {
      if (read->id == stage.buffer && !read->args[axes.back()]->uses(reader.rank - 1)) return false;
    }
    evaluations += real(product(reader.extents));
  }
  return evaluations <= kMostRepeats * real(product(stage.extents));
}

/// Whether a few cheap operations are better repeated than kept in a buffer that leaves the cache.
/// Writing that costs as much as reading it twice.
bool is_cheaper_to_repeat(const Pipeline& pipeline, const Stage& stage, const Target& target) {
  constexpr int kMostOperations = 6;
  const int64_t bytes = pipeline.buffers[stage.buffer].bytes();
  int operations = 0;
  for_each_node(stage.value, [&](const ExprPtr& node) {
    const bool is_slow = node->op == Op::Call || node->op == Op::Divide || node->may_fault;
    if (node->op > Op::Read) operations += is_slow ? kMostOperations + 1 : 1;
  });
  if (bytes <= target.l2_bytes * target.threads || operations > kMostOperations) return false;
  double read = 0;
  for (const ExprPtr& each : reads_in(stage.value))
    read += std::min(real(pipeline.buffers[each->id].bytes()) / real(bytes), 1.0);
  double passes = 0;
  for (const int reader : pipeline.readers_of(stage.buffer))
    passes += real(product(pipeline.stages[reader].extents)) / real(product(stage.extents));
  return passes * read <= read + 2 + passes && passes <= 4;
}

std::vector<FusionChoice> usual_fusion_on_cpu(const Fusion& fusion, const Target& target) {
  std::vector<FusionChoice> choices = usual_fusion(fusion);
  for (int index = 0; index < fusion.stage_count(); ++index) {
    const Stage& stage = fusion.pipeline().stages[index];
    if (fusion.info(index).allows(Placement::Inline) &&
        choices[index].placement == Placement::Separate &&
        (is_cheap_padding(fusion.pipeline(), stage) ||
         is_cheaper_to_repeat(fusion.pipeline(), stage, target)))
      choices[index].placement = Placement::Inline;
  }
  return choices;
}

class Planner {
 public:
  explicit Planner(const Lowered& lowered)
      : fusion_(lowered.fusion), target_(lowered.target), base_(Schedule::naive(lowered.online)) {
    const Fusion& fusion = fusion_;
    const Target& target = target_;
    const Pipeline& pipeline = fusion.pipeline();
    const std::vector<FusionChoice> choices = usual_fusion_on_cpu(fusion, target);
    for (int index = 0; index < fusion.stage_count(); ++index) {
      const FusionChoice& choice = choices[index];
      // An absorbed stage gets a schedule too, for when a search sets it free.
      if (const Stage& stage = pipeline.stages[index]; choice.placement != Placement::Separate) {
        base_.stages[index] =
            rank_schedules(stage, pipeline.buffers, stage.extents, target).front().schedule;
      }
      base_.stages[index].fusion = choice;
    }
    fused_ = fusion.apply(choices);
  }

  std::vector<Schedule> suggestions() const {
    std::vector<std::vector<GroupPlan>> plans;
    Schedule best = base_;
    for (const Run& run : fused_.runs) {
      plans.push_back(plans_for(run));
      // The runner-up goes first, and leaves its tiles for when a search turns sharing on.
      adopt(best, run, plans.back().back());
      adopt(best, run, plans.back().front());
    }
    std::vector<Alternative> alternatives;
    for (size_t r = 0; r < plans.size(); ++r) {
      const Run& run = fused_.runs[r];
      if (plans[r].size() > 1) alternatives.push_back({plans[r].front().cycles, r});
      for (size_t i = 0; i < run.size(); ++i)
        add_alternatives(plans[r].front().ranked[i], {0, r, i}, alternatives);
    }
    std::ranges::stable_sort(alternatives, std::greater(), &Alternative::promise);
    constexpr size_t kMostAlternatives = 16;
    alternatives.resize(std::min(alternatives.size(), kMostAlternatives));
    std::vector<Schedule> all{best};
    for (const auto& [promise, r, member, rank] : alternatives) {
      GroupPlan other = rank == 0 ? plans[r].back() : plans[r].front();
      std::swap(other.ranked[member].front(), other.ranked[member][rank]);
      adopt(all.emplace_back(best), fused_.runs[r], other);
    }
    return all;
  }

 private:
  /// The best way with shared loops and the way without, the cheaper one first.
  std::vector<GroupPlan> plans_for(const Run& run) const {
    std::vector<GroupPlan> plans{plan(run, std::nullopt)};
    if (run.size() == 1) return plans;
    const std::vector<int>& axes = fusion_.info(run[0]).shared_axes;
    const auto innermost = std::ranges::max_element(axes);
    const int64_t extent = fused_.pipeline.stages[run[0]].extents[*innermost];
    Shape tiles(axes.size(), 1);
    for (const int64_t size : {1, 4, 16, 32, 64, 256, 1024}) {
      tiles[innermost - axes.begin()] = std::min(size, extent);
      GroupPlan shared = plan(run, tiles);
      if (plans.size() == 1) plans.push_back(shared);
      if (shared.cycles < plans[1].cycles) plans[1] = std::move(shared);
      if (size >= extent) break;
    }
    std::ranges::stable_sort(plans, {}, &GroupPlan::cycles);
    return plans;
  }

  /// Cycles per byte that is read again after `footprint` other bytes have passed.
  double reread_cost(double footprint) const {
    if (footprint <= real(target_.l1_bytes)) return 0;
    return footprint <= real(target_.l2_bytes) / 2 ? 1.0 / 32 : 1.0 / 8;
  }

  GroupPlan plan(const Run& run, const std::optional<Shape>& tiles) const {
    GroupPlan result{tiles};
    double pieces = 1;
    double bytes = 0;  // What the stages read that has a part for each tile.
    for (const int index : run) {
      const Stage& stage = fused_.pipeline.stages[index];
      const std::vector<int>& axes = fusion_.info(index).shared_axes;
      Shape limits = stage.extents;
      for (size_t i = 0; tiles && i < axes.size(); ++i) {
        limits[axes[i]] = (*tiles)[i];
        if (index == run[0]) pieces *= real(ceil_div(stage.extents[axes[i]], (*tiles)[i]));
      }
      const RankedSchedule& best =
          result.ranked
              .emplace_back(rank_schedules(stage, fused_.pipeline.buffers, limits, target_))
              .front();
      result.cycles +=
          tiles ? best.cycles : best.cycles / real(best.schedule.threads) + kCyclesPerPhase;
      for (const ExprPtr& read :
           reads_in(is_seldom_needed(stage) ? condition_of_reduction(stage) : stage.value)) {
        const auto size = real(fused_.pipeline.buffers[read->id].bytes());
        const bool follows_tiles = std::ranges::all_of(
            axes, [&](int axis) { return stage.extents[axis] == 1 || read->uses(axis); });
        // A matrix that is streamed gains nothing from tiles, which only cut its streams short.
        const bool is_streamed = follows_tiles && best.schedule.vector_axis >= stage.rank &&
                                 !stage.operands.empty() && size >= real(kLeastStreamedBytes) &&
                                 read->id < fused_.pipeline.input_count;
        if (is_streamed && tiles) result.cycles += kCyclesToStartStreams * pieces;
        if (follows_tiles && !is_streamed) bytes += size;
        if (follows_tiles && tiles && is_cut_short(read, stage, limits))
          result.cycles += size * reread_cost(size);
        if (!follows_tiles && tiles)
          result.cycles += (passes_over(read, stage, limits) - 1) * size * reread_cost(size);
      }
    }
    const double traffic = bytes * reread_cost(bytes / pieces);
    if (!tiles) {
      result.cycles += traffic / target_.threads;
      return result;
    }
    result.threads = threads_for(result.cycles, target_);
    const double busiest = std::ceil(pieces / real(result.threads)) / pieces;
    result.cycles =
        (result.cycles + traffic + 20 * pieces * count_of(run)) * busiest + kCyclesPerPhase;
    return result;
  }

  /// Whether tiles of `limits` take only short runs from the rows of a large input.
  bool is_cut_short(const ExprPtr& read, const Stage& stage, const Shape& limits) const {
    const TensorInfo& buffer = fused_.pipeline.buffers[read->id];
    if (read->id >= fused_.pipeline.input_count || buffer.bytes() <= target_.l2_bytes) return false;
    return std::ranges::any_of(stage.parallel_axes(), [&](int axis) {
      return stride_along(read, axis, buffer.strides) == 1 && limits[axis] < stage.extents[axis] &&
             limits[axis] * bytes_of(buffer.type) < kShortestRun &&
             real(buffer.bytes()) * real(limits[axis]) / real(stage.extents[axis]) >
                 real(target_.l2_bytes) / 2;
    });
  }

  /// How many tiles there are along the axes that `read` does not depend on.
  static double passes_over(const ExprPtr& read, const Stage& stage, const Shape& limits) {
    double count = 1;
    for (int axis = 0; axis < stage.rank; ++axis) {
      if (!read->uses(axis)) count *= real(ceil_div(stage.extents[axis], limits[axis]));
    }
    return count;
  }

  void adopt(Schedule& schedule, const Run& run, const GroupPlan& plan) const {
    for (size_t i = 0; i < run.size(); ++i) {
      StageSchedule& stage = schedule.stages[run[i]];
      stage = plan.ranked[i].front().schedule;
      stage.fusion.joins = plan.tiles.has_value();
    }
    if (!plan.tiles) return;
    schedule.shared_tiles[fusion_.info(run[0]).group] = *plan.tiles;
    schedule.stages[run[0]].threads = plan.threads;
    schedule.stages[run[0]].spread_axis = kNoAxis;
  }

  const Fusion& fusion_;
  const Target& target_;
  Schedule base_;
  Fused fused_;
};

}  // namespace

std::vector<Schedule> suggest_schedules(const Lowered& lowered) {
  return with_sweeps<Schedule>(
      Planner(lowered).suggestions(), lowered.online,
      [&](int number, Schedule& schedule) { return plan_sweep(lowered, number, schedule); });
}

}  // namespace tuneyard::cpu
