#include "kernels/cpu/guide.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "kernels/cpu/cost_model.h"

namespace tuneyard::cpu {
namespace {

/// How often a change to an option pays off, by the last word of its name.
double usual_stake_of(const std::string& name) {
  static const std::map<std::string, double> stakes{
      {"place", 0.4},      {"join", 0.4},  {"vector", 0.2}, {"vector_bits", 0.5},
      {"threads", 0.6},    {"split", 0.3}, {"tile", 0.4},   {"tile_outer", 0.4},
      {"tile_inner", 0.4}, {"outer", 0.7}, {"inner", 0.7},  {"tasks", 0.7},
      {"pack0", 0.7},      {"pack1", 0.7}, {"pack2", 0.7},  {"nontemporal", 0.3}};
  const auto found = stakes.find(name.substr(name.rfind('.') + 1));
  return found == stakes.end() || name.starts_with('g') ? 1 : found->second;
}

/// A schedule's stages as it fuses them.
class Structured {
 public:
  Structured(const Lowered& lowered, const Schedule& schedule)
      : lowered_(lowered),
        schedule_(schedule),
        fused_(lowered.fusion.apply(schedule.fusion_choices(lowered.online))),
        limits_(lowered.fusion.stage_count()) {
    for (const Run& run : fused_.runs) {
      for (const int index : run) {
        const FusionInfo& info = lowered.fusion.info(index);
        limits_[index] = stage(index).extents;
        for (size_t i = 0; run.size() > 1 && i < info.shared_axes.size(); ++i)
          limits_[index][info.shared_axes[i]] = schedule.shared_tiles[info.group][i];
      }
    }
  }

  /// By stage; 0 for one that another computes.
  std::vector<double> cycles() const {
    std::vector<double> all(limits_.size());
    for (const Run& run : fused_.runs) {
      const double threads = real(schedule_.stages[run[0]].threads);
      for (const int index : run) {
        all[index] = cycles_of(stage(index), fused_.pipeline.buffers, limits_[index],
                               lowered_.target, schedule_.stages[index]) /
                     threads;
      }
      all[run[0]] += threads > 1 ? kCyclesPerPhase : 0;
    }
    for (int index = 0; index < count_of(all); ++index) {
      if (!is_swept(index)) continue;
      const Stage& swept = lowered_.stages[index];
      all[index] = real(product(swept.extents)) / lowered_.target.threads /
                   lanes_of(swept, lowered_.target.isa.vector_bits);
    }
    return all;
  }

  bool is_swept(int index) const {
    return schedule_.placement_of(lowered_.online, index, Placement::Separate) == Placement::Swept;
  }

  /// With each of the cost model's runners-up for a stage.
  void add_restaged(std::vector<Schedule>& all) const {
    for (const Run& run : fused_.runs) {
      for (const int index : run) {
        const std::vector<RankedSchedule> ranked = rank(index);
        for (const RankedSchedule& each : ranked) {
          if (each.cycles >= kWorthTrying * ranked.front().cycles) break;
          StageSchedule& own = all.emplace_back(schedule_).stages[index];
          adopt(each.schedule, own);
          if (run.size() > 1) copy_tasks(schedule_.stages[index], own);
        }
      }
    }
  }

  /// The schedule, with new options for the stages that were otherwise in `before`.
  Schedule replanned_after(const Structured& before) const {
    Schedule result = schedule_;
    for (const Run& run : fused_.runs) {
      double work = 0;
      for (const int index : run) {
        if (is_as_in(before, index)) continue;
        const RankedSchedule best = rank(index).front();
        adopt(best.schedule, result.stages[index]);
        work += best.cycles;
      }
      if (run.size() == 1 || work == 0) continue;
      StageSchedule& lead = result.stages[run[0]];
      lead.threads = std::max(threads_for(work, lowered_.target), schedule_.stages[run[0]].threads);
      lead.spread_axis = kNoAxis;
    }
    return result;
  }

 private:
  const Stage& stage(int index) const { return fused_.pipeline.stages[index]; }

  std::vector<RankedSchedule> rank(int index) const {
    return rank_schedules(stage(index), fused_.pipeline.buffers, limits_[index], lowered_.target);
  }

  bool is_as_in(const Structured& other, int index) const {
    const Stage& ours = stage(index);
    const Stage& theirs = other.stage(index);
    return limits_[index] == other.limits_[index] && same(ours.value, theirs.value) &&
           (ours.epilogue == nullptr) == (theirs.epilogue == nullptr);
  }

  static void adopt(StageSchedule planned, StageSchedule& own) {
    planned.fusion = own.fusion;
    planned.is_nontemporal = own.is_nontemporal;
    planned.streams_stores = own.streams_stores;
    own = std::move(planned);
  }

  static void copy_tasks(const StageSchedule& from, StageSchedule& to) {
    to.threads = from.threads;
    to.tasks_per_thread = from.tasks_per_thread;
    to.spread_axis = from.spread_axis;
  }

  const Lowered& lowered_;
  const Schedule& schedule_;
  Fused fused_;
  std::vector<Shape> limits_;  // By stage; empty for one that another computes.
};

/// With a whole group apart, or together in tiles of several sizes.
void add_regrouped(const Fusion& fusion, const Schedule& schedule, int first, int end,
                   std::vector<Schedule>& all) {
  const auto joined = [&](bool joins) -> Schedule& {
    Schedule& other = all.emplace_back(schedule);
    for (int index = first; index < end; ++index) other.stages[index].fusion.joins = joins;
    return other;
  };
  joined(false);
  const FusionInfo& info = fusion.info(first);
  const auto innermost = std::ranges::max_element(info.shared_axes);
  const int64_t extent = fusion.pipeline().stages[first].extents[*innermost];
  for (const int64_t size : tile_sizes(1, extent)) {
    if (size != extent && size != floor_power_of_two(size)) continue;
    Shape& tiles = joined(true).shared_tiles[info.group];
    std::ranges::fill(tiles, 1);
    tiles[innermost - info.shared_axes.begin()] = size;
  }
}

/// Their stages still have the options that suited `schedule`.
std::vector<Schedule> other_fusions(const Fusion& fusion, const Schedule& schedule,
                                    const Structured& structured) {
  std::vector<Schedule> all;
  for (int index = 0, first = 0; index < fusion.stage_count(); ++index) {
    const FusionInfo& info = fusion.info(index);
    if (info.group != fusion.info(first).group) first = index;
    if (structured.is_swept(index)) continue;
    const FusionChoice& choice = schedule.stages[index].fusion;
    for (const Placement placement : info.placements) {
      if (placement != choice.placement)
        all.emplace_back(schedule).stages[index].fusion.placement = placement;
    }
    if (index == first) continue;
    all.emplace_back(schedule).stages[index].fusion.joins = !choice.joins;
    if (index + 1 == fusion.stage_count() || fusion.info(index + 1).group != info.group)
      add_regrouped(fusion, schedule, first, index + 1, all);
  }
  return all;
}

std::vector<Point> replans_of(const Point& point, const KnobSpace<Schedule>& options,
                              const Lowered& lowered) {
  const Schedule schedule = options.schedule_at(point);
  const Structured structured(lowered, schedule);
  std::vector<Schedule> all;
  structured.add_restaged(all);
  for (const Schedule& other : other_fusions(lowered.fusion, schedule, structured))
    all.push_back(Structured(lowered, other).replanned_after(structured));
  std::set<Point> points;
  for (const Schedule& each : all) points.insert(options.point_near(each));
  return {points.begin(), points.end()};
}

std::vector<double> stakes_in(const Schedule& schedule, const std::vector<Parameter>& parameters,
                              const Lowered& lowered) {
  // The estimates are rough, so a stage that seems quick still gets some trials.
  constexpr double kEvenness = 0.7;
  const Structured structured(lowered, schedule);
  const std::vector<double> cycles = structured.cycles();
  const double total = std::reduce(cycles.begin(), cycles.end(), 1.0);
  // By how the names of options begin.
  std::map<std::string, double> shares;
  for (int index = 0; index < count_of(cycles); ++index) {
    shares[fmt::format("s{}", index)] = cycles[index] / total;
    shares[fmt::format("g{}", lowered.fusion.info(index).group)] += cycles[index] / total;
  }
  std::vector<double> stakes;
  for (const Parameter& each : parameters) {
    const auto share = shares.find(each.name.substr(0, each.name.find('.')));
    const bool is_of_one_stage =
        share != shares.end() &&
        !std::ranges::any_of(std::array{".place", ".join", ".threads", ".tasks", ".spread"},
                             [&](const char* ending) { return each.name.ends_with(ending); });
    stakes.push_back(usual_stake_of(each.name) *
                     (is_of_one_stage ? std::pow(share->second, kEvenness) : 1));
  }
  return stakes;
}

}  // namespace

Guide guide_to(const KnobSpace<Schedule>& options, const Lowered& lowered) {
  Guide guide;
  guide.estimate = [&](const Point& point) {
    const Schedule schedule = options.schedule_at(point);
    const std::vector<double> cycles = Structured(lowered, schedule).cycles();
    return std::reduce(cycles.begin(), cycles.end(), 1.0);
  };
  guide.stakes = [&](const Point& point) {
    return stakes_in(options.schedule_at(point), options.space().parameters, lowered);
  };
  // The widest sizes, which are all that the cost model sees, may be far from those that are timed.
  if (lowered.online.base.varying.empty())
    guide.replans = [&](const Point& point) { return replans_of(point, options, lowered); };
  return guide;
}

}  // namespace tuneyard::cpu
