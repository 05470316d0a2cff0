#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/gpu/cost_model.h"
#include "kernels/gpu/limits.h"
#include "kernels/gpu/option_space.h"
#include "kernels/gpu/stage_search.h"

namespace tuneyard::gpu {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

/// A way to run the stages of one group, with each stage's choices from best to worst.
struct GroupPlan {
  std::optional<Shape> tiles;  // Set if the stages share a launch.
  std::vector<std::vector<RankedSchedule>> ranked;
  double cycles = 0;
};

/// A launch of very many stages would take long to compile, so a long run is joined piece by piece.
std::vector<Run> pieces_of(const Run& run) {
  constexpr int64_t kLongest = 12;
  const int64_t length = std::ssize(run);
  const int64_t count = ceil_div(length, kLongest);
  std::vector<Run> pieces(count);
  for (int64_t i = 0; i < length; ++i) pieces[i * count / length].push_back(run[i]);
  return pieces;
}

class Planner {
 public:
  explicit Planner(const Lowered& lowered)
      : lowered_(lowered), fusion_(lowered.fusion), base_(Schedule::naive(lowered.online)) {
    const std::vector<FusionChoice> choices = usual_fusion(fusion_);
    fused_ = fusion_.apply(choices);
    for (int index = 0; index < fusion_.stage_count(); ++index) {
      // An absorbed stage gets a schedule too, for when a search sets it free.
      if (choices[index].placement != Placement::Separate)
        base_.stages[index] = rank_alone(index, fusion_.pipeline().stages[index], 1)[0].schedule;
      base_.stages[index].fusion = choices[index];
    }
  }

  std::vector<Schedule> suggestions() const {
    std::vector<std::vector<GroupPlan>> plans;
    Schedule best = base_;
    for (const Run& run : fused_.runs) {
      plans.push_back(plans_for(run));
      // The runner-up goes first, and leaves its tiles for when a search turns joining on.
      adopt(best, run, plans.back().back());
      adopt(best, run, plans.back().front());
    }
    // The model is rough, so each of its ideas deserves a measurement.
    constexpr size_t kMostSuggestions = 16;
    std::vector<Schedule> all{best};
    for (size_t r = 0; r < plans.size(); ++r) {
      const Run& run = fused_.runs[r];
      for (size_t i = 1; i < plans[r].size(); ++i) adopt(all.emplace_back(best), run, plans[r][i]);
      for (size_t i = 0; i < run.size() && all.size() < kMostSuggestions; ++i) {
        GroupPlan other = plans[r].front();
        for (auto& ranked = other.ranked[i]; ranked.size() > 1 && ranked[1].cycles < kNever;) {
          ranked.erase(ranked.begin());
          adopt(all.emplace_back(best), run, other);
        }
      }
      if (all.size() >= kMostSuggestions) break;
    }
    return all;
  }

 private:
  double cycles_of(const LaunchCost& launch) const {
    const Target& target = lowered_.target;
    return launch.fits_comfortably(target) ? launch.cycles(target, {}) : kNever;
  }

  StageCost weigh(int index, const Stage& stage, const StageSchedule& schedule, const Shape& window,
                  const std::vector<bool>& is_resident) const {
    const StagePlan plan = plan_stage(stage, schedule, lowered_.contractions[index],
                                      lowered_.buffers, window, lowered_.target);
    if (plan.thread_count > lowered_.target.block_threads || !compiles_quickly(stage, plan))
      return {.threads = INT32_MAX};
    return cost_of(stage, plan, lowered_.buffers, is_resident, lowered_.target);
  }

  std::vector<RankedSchedule> rank_alone(int index, const Stage& stage, size_t count) const {
    const Shape window = lone_window(stage);
    const std::vector<bool> is_resident(lowered_.buffers.size());
    const auto cost_function = [&](const StageSchedule& schedule) {
      return cycles_of({{weigh(index, stage, schedule, window, is_resident)}});
    };
    return rank_schedules(lowered_, index, stage, cost_function, count);
  }

  /// Adds one launch to `plan`.
  void plan_joined(const Run& run, GroupPlan& plan) const {
    tile::Program program = lowered_.online.base;
    program.launches = {tile::joined_launch(fusion_, fused_, run, *plan.tiles)};
    for (const Run& other : fused_.runs) {
      for (const int index : other) {
        if (index > run.back())
          program.launches.push_back(tile::lone_launch(fused_.pipeline.stages[index]));
      }
    }
    keep_in_shared_memory(program, lowered_.target);
    const tile::Launch& joined = program.launches[0];
    const std::vector<bool> is_resident = resident_buffers(program, joined);
    const std::vector<const tile::Operation*> operations = operations_in(joined.body);
    LaunchCost launch{{}, resident_bytes(program, joined)};
    for (size_t i = 0; i < run.size(); ++i) {
      const Stage& stage = fused_.pipeline.stages[run[i]];
      const Shape window = tile_of(joined, *operations[i]);
      launch.stages.emplace_back();
      const auto cost_function = [&](const StageSchedule& schedule) {
        launch.stages.back() = weigh(run[i], stage, schedule, window, is_resident);
        return cycles_of(launch);
      };
      plan.ranked.push_back(rank_schedules(lowered_, run[i], stage, cost_function, 2));
      cost_function(
          plan.ranked.back().front().schedule);  // Leaves its cost for the stages after it.
    }
    plan.cycles += cycles_of(launch);
  }

  /// With launches of their own, and the best ways with one launch; the cheapest first.
  std::vector<GroupPlan> plans_for(const Run& run) const {
    std::vector<GroupPlan> plans(1);
    for (const int index : run) {
      plans[0].ranked.push_back(rank_alone(index, fused_.pipeline.stages[index], 4));
      plans[0].cycles += plans[0].ranked.back().front().cycles;
    }
    if (run.size() == 1) return plans;
    const std::vector<int>& axes = fusion_.info(run[0]).shared_axes;
    const auto innermost = std::ranges::max_element(axes);
    const int64_t extent = fused_.pipeline.stages[run[0]].extents[*innermost];
    Shape tiles(axes.size(), 1);
    for (const int64_t size : {1, 4, 16, 64, 512}) {
      tiles[innermost - axes.begin()] = std::min(size, extent);
      GroupPlan joined{tiles};
      for (const Run& piece : pieces_of(run)) plan_joined(piece, joined);
      if (joined.cycles < kNever) plans.push_back(std::move(joined));
      if (size >= extent) break;
    }
    std::ranges::stable_sort(plans, {}, &GroupPlan::cycles);
    return plans;
  }

  void adopt(Schedule& schedule, const Run& run, const GroupPlan& plan) const {
    auto ranked = plan.ranked.begin();
    for (const Run& piece : pieces_of(run)) {
      for (const int index : piece) {
        StageSchedule& stage = schedule.stages[index] = (ranked++)->front().schedule;
        stage.fusion.joins = plan.tiles && index != piece[0];
        // NVIDIA's compiler is free to put off a read-only load, which undoes fetching ahead.
        if (stage.double_buffer) schedule.stages[plan.tiles ? piece[0] : index].read_only = false;
      }
    }
    if (plan.tiles) schedule.shared_tiles[fusion_.info(run[0]).group] = *plan.tiles;
  }

  const Lowered& lowered_;
  const Fusion& fusion_;
  Schedule base_;
  Fused fused_;
};

}  // namespace

std::vector<Schedule> suggest_schedules(const Lowered& lowered) {
  return with_sweeps<Schedule>(
      Planner(lowered).suggestions(), lowered.online,
      [&](int number, Schedule& schedule) { return plan_sweep(lowered, number, schedule); });
}

}  // namespace tuneyard::gpu
