#include "planner/placement.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "planner/simulator.h"
#include "support/text.h"

namespace tuneyard::plan {
namespace {

/// The placements on a set of places that may work together.
class Placer {
 public:
  Placer(PlanSpace& space, Preference preference, std::vector<int> team)
      : space_(space),
        preference_(preference),
        team_(std::move(team)),
        count_(count_of(space.groups)) {
    std::ranges::copy_if(team_, std::back_inserter(open_),
                         [&](int each) { return space.is_open(each); });
    if (open_.empty()) open_ = {kHost};
    std::ranges::stable_sort(open_, {}, [&](int place) { return seconds_alone(place); });
  }

  void add_to(std::vector<Placement>& all) {
    const auto add = [&](std::string name, std::vector<int> places) {
      if (std::ranges::count(places, -1) == 0 &&
          std::ranges::count(all, places, &Placement::places) == 0)
        all.push_back({std::move(name), std::move(places)});
    };
    for (const int place : open_) add("on " + space_.machine[place].name, all_on(place));
    if (open_.size() < 2) return;
    add("where each ends soonest", soonest());
    for (int width = 2; width <= count_of(open_); ++width) {
      const std::vector<int> stages(open_.begin(), open_.begin() + width);
      add("in a pipeline over " + names_of(stages), pipeline(stages));
    }
    if (!space_.config.has_budget()) return;
    std::vector<int> order = open_;
    for (size_t turn = 0; turn < order.size(); ++turn) {
      add("filling " + names_of(order), filled(order));
      std::ranges::rotate(order, order.begin() + 1);
    }
  }

 private:
  std::string names_of(const std::vector<int>& places) const {
    std::vector<std::string> names(places.size());
    for (size_t i = 0; i < places.size(); ++i) names[i] = space_.machine[places[i]].name;
    return join(names);
  }

  double seconds_of(int group, int place) const {
    const Variant* variant =
        place < 0 ? nullptr : variant_for(space_, space_.groups[group], place, preference_);
    return variant == nullptr ? HUGE_VAL : variant->cost.seconds;
  }

  /// `wanted`, or if the group cannot run there, where it is fastest; -1 for nowhere.
  int near(int group, int wanted) const {
    if (seconds_of(group, wanted) < HUGE_VAL) return wanted;
    const int best = std::ranges::min(team_, {}, [&](int each) { return seconds_of(group, each); });
    return seconds_of(group, best) < HUGE_VAL ? best : -1;
  }

  std::vector<int> all_on(int place) const {
    std::vector<int> places(count_);
    for (int group = 0; group < count_; ++group) places[group] = near(group, place);
    return places;
  }

  double seconds_alone(int place) const {
    double seconds = 0;
    for (int group = 0; group < count_; ++group) seconds += seconds_of(group, near(group, place));
    return seconds;
  }

  /// Each group in turn goes where it would end first, counting the transfers to there.
  std::vector<int> soonest() const {
    const graph::Graph& graph = *space_.lowerings.graph();
    std::map<int, std::pair<int, double>> made;  // By root: where, and when.
    for (const int root : graph.inputs)
      made[root] = {place_for(space_.machine, graph.values[root].device), 0};
    std::vector<double> free_at(space_.machine.size());
    const auto end_on = [&](int group, int place) {
      double start = free_at[place];
      for (const int node : space_.groups[group].nodes) {
        for (const int value : graph.nodes[node].inputs()) {
          const auto found = made.find(graph.root_of(value));
          if (found == made.end()) continue;
          auto [home, ready] = found->second;
          for (const int end : {home, place}) {
            if (home != place && end != kHost)
              ready += seconds_over(space_.links[end], graph.values[found->first].bytes());
          }
          start = std::max(start, ready);
        }
      }
      return start + seconds_of(group, place);
    };
    std::vector<int> places(count_);
    for (int group = 0; group < count_; ++group) {
      const int place = places[group] =
          near(group, std::ranges::min(open_, {}, [&](int each) { return end_on(group, each); }));
      if (place < 0) break;
      free_at[place] = end_on(group, place);
      for (const int root : space_.lowerings.escaping_roots(space_.groups[group].nodes))
        made[root] = {place, free_at[place]};
    }
    return places;
  }

  /// Consecutive stretches that keep each of `stages` equally busy.
  std::vector<int> pipeline(const std::vector<int>& stages) const {
    double rate = 0;
    for (const int place : stages) rate += 1 / seconds_alone(place);
    std::vector<int> places(count_);
    size_t stage = 0;
    double busy = 0;
    for (int group = 0; group < count_; ++group) {
      const auto seconds = [&] { return seconds_of(group, near(group, stages[stage])); };
      if (busy > 0 && busy + seconds() / 2 > 1 / rate && stage + 1 < stages.size()) {
        ++stage;
        busy = 0;
      }
      places[group] = near(group, stages[stage]);
      busy += seconds();
    }
    return places;
  }

  /// Each place in turn takes as many of the next groups as its budget allows, and the last the
  /// rest.
  std::vector<int> filled(const std::vector<int>& order) {
    std::vector<int> places = all_on(order.back());
    if (std::ranges::count(places, -1) > 0) return places;
    int begin = 0;
    for (const int place : std::span(order).first(order.size() - 1)) {
      const auto up_to = [&](int end) {
        std::vector<int> trial = places;
        for (int group = begin; group < end; ++group) trial[group] = near(group, place);
        return trial;
      };
      const int64_t budget = space_.config.budget_of(space_.machine[place]);
      int fitting = budget == 0 ? count_ : begin;
      for (int beyond = count_ + 1; beyond - fitting > 1;) {
        const int middle = (fitting + beyond) / 2;
        const Program program =
            schedule(space_.lowerings, plan_of(space_, {"", up_to(middle)}, preference_));
        (program.footprints[place].peak(space_.config.requests()) <= budget ? fitting : beyond) =
            middle;
      }
      places = up_to(fitting);
      begin = fitting;
    }
    return places;
  }

  PlanSpace& space_;
  Preference preference_;
  std::vector<int> team_;
  std::vector<int> open_;  // The fastest first.
  int count_;
};

}  // namespace

const Variant* variant_for(const PlanSpace& space, const Group& group, int place,
                           Preference preference) {
  if (group.decisions[place] < 0) return nullptr;
  const auto rank = [&](const Variant& each) {
    const bool is_other = (preference == Preference::Fused && !each.is_fused()) ||
                          (preference == Preference::Library && !each.is_library());
    return std::tuple(is_other, preference == Preference::Leanest ? each.extra_bytes : 0,
                      each.cost.seconds);
  };
  const Variant* best = nullptr;
  for (const Variant& each : space.decisions[group.decisions[place]].variants) {
    if (each.failure.empty() && (best == nullptr || rank(each) < rank(*best))) best = &each;
  }
  return best;
}

std::vector<Placement> placements_for(PlanSpace& space, Preference preference) {
  std::set<std::vector<int>> teams;
  for (const std::string_view vendor : kGpuBackends) {
    std::vector<int> team{kHost};
    for (int place = 1; place < count_of(space.machine); ++place) {
      if (space.config.allow_mixed_vendor || space.machine[place].hardware.backend == vendor)
        team.push_back(place);
    }
    teams.insert(team);
  }
  std::vector<Placement> all;
  for (const std::vector<int>& team : teams) Placer(space, preference, team).add_to(all);
  return all;
}

Plan plan_of(const PlanSpace& space, const Placement& placement, Preference preference) {
  constexpr std::array kNames{"the fastest of each", "the leanest of each", "all fused",
                              "all in the library"};
  Plan plan{fmt::format("{}, {}", kNames.at(static_cast<size_t>(preference)), placement.name),
            space.machine,
            {},
            space.links};
  for (size_t i = 0; i < space.groups.size(); ++i) {
    const Group& group = space.groups[i];
    const int place = placement.places[i];
    std::ranges::move(space.regions_of(group, *variant_for(space, group, place, preference), place),
                      std::back_inserter(plan.regions));
  }
  // LibTorch alone runs as eager does.
  plan.has_own_layouts = space.has_own_layouts &&
                         std::ranges::count(plan.regions, Engine::Generated, &Region::engine) > 0;
  return plan;
}

}  // namespace tuneyard::plan
