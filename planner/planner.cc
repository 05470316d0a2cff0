#include "planner/planner.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "planner/placement.h"
#include "planner/simulator.h"
#include "support/text.h"

namespace tuneyard::plan {
namespace {

constexpr size_t kFinalists = 3;
constexpr size_t kMostRivals = 8;
/// A simulation is not wrong by more than this.
constexpr double kWithinReach = 2;
/// Tuning seldom makes up for more.
constexpr double kFarBehind = 4;

std::string excess_of(const Simulation& simulation, const Menu& menu) {
  for (size_t i = 0; i < menu.machine.size(); ++i) {
    const Place& place = menu.machine[i];
    const int64_t budget = menu.directions.budget_of(place);
    if (budget == 0 || simulation.peak_bytes[i] <= budget) continue;
    return fmt::format("it needs {} bytes on {}, but {} is {}", simulation.peak_bytes[i],
                       place.name, place.is_gpu() ? "vram_budget_bytes" : "ram_budget_bytes",
                       budget);
  }
  return "";
}

std::vector<double> scores_of(const std::vector<RankedPlan>& all, const Directions& directions) {
  std::vector<Merits> merits(all.size());
  std::ranges::transform(all, merits.begin(), &RankedPlan::merits);
  return scores_of(merits, directions);
}

/// Positions in `all`: the sound before the faulty, the measured before the rest, then by score.
std::vector<int> order_of(const std::vector<RankedPlan>& all, const Directions& directions) {
  const std::vector<double> scores = scores_of(all, directions);
  std::vector<int> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int i) {
    return std::tuple(!all[i].fault.empty(), !all[i].measured_seconds, scores[i]);
  });
  return order;
}

[[noreturn]] void explain_lack(const Menu& menu) {
  for (const Contest& contest : menu.contests) {
    const auto has_failed = [](const Variant& each) { return !each.failure.empty(); };
    if (!std::ranges::all_of(contest.variants, has_failed)) continue;
    throw Error("every way to run '{}' has failed: {}",
                menu.lowerings.graph()->nodes[menu.groups[contest.group].nodes[0]].id,
                contest.variants[0].failure);
  }
  throw InputError("the overrides name GPUs of both vendors, but allow_mixed_vendor is false");
}

Cost cost_of(const RankedPlan& candidate) {
  return {candidate.merits().latency, candidate.measured_seconds.has_value()};
}

}  // namespace

Merits RankedPlan::merits() const {
  if (!measured_seconds) return simulated;
  return {*measured_seconds, simulated.interval * *measured_seconds / simulated.latency,
          simulated.bytes};
}

bool RankedPlan::is_all_library() const {
  return std::ranges::count(plan.regions, Engine::Generated, &Region::engine) == 0;
}

std::vector<RankedPlan> rank_plans(Menu& menu) {
  std::vector<RankedPlan> all;
  std::set<std::string> seen;
  // Of equal plans the first keeps its name, so the plainest names come first.
  for (const Taste taste : {Taste::Library, Taste::Fused, Taste::Fastest, Taste::Leanest}) {
    for (const Placement& placement : placements_for(menu, taste)) {
      RankedPlan candidate{plan_of(menu, placement, taste)};
      const bool belies_name = taste == Taste::Library && !candidate.is_all_library() &&
                               menu.directions.policy != Policy::LibraryOnly;
      if (belies_name || !seen.insert(candidate.plan.essence()).second) continue;
      const Simulation simulation =
          simulate(schedule(menu.lowerings, candidate.plan), menu.directions);
      candidate.simulated = {simulation.latency, simulation.interval,
                             real(simulation.total_bytes())};
      candidate.fault = excess_of(simulation, menu);
      all.push_back(std::move(candidate));
    }
  }
  if (all.empty()) explain_lack(menu);
  std::vector<RankedPlan> ranked;
  ranked.reserve(all.size());
  for (const int i : order_of(all, menu.directions)) ranked.push_back(std::move(all[i]));
  if (ranked[0].fault.empty()) return ranked;
  const RankedPlan& leanest = *std::ranges::min_element(
      ranked, {}, [](const RankedPlan& each) { return each.simulated.bytes; });
  throw InputError("no plan is within the memory budgets; the leanest is {}, and {}",
                   leanest.plan.name, leanest.fault);
}

std::vector<int> finalists_among(const std::vector<RankedPlan>& ranked,
                                 const Directions& directions) {
  const std::vector<double> scores = scores_of(ranked, directions);
  std::vector<int> finalists;
  bool has_library = false;
  for (int i = 0; i < count_of(ranked) && ranked[i].fault.empty(); ++i) {
    const bool is_library = ranked[i].is_all_library();
    const bool is_ahead = finalists.size() < kFinalists && scores[i] <= kWithinReach * scores[0];
    if (is_ahead || (is_library && !has_library)) finalists.push_back(i);
    has_library = has_library || is_library;
  }
  return finalists;
}

void add_replays(Menu& menu, std::vector<RankedPlan>& ranked, std::vector<int>& finalists) {
  // Calls of a graph cannot overlap, and it holds on to all of its memory.
  if (menu.directions.requests() > 1 || menu.directions.has_budget()) return;
  for (const int finalist : std::vector(finalists)) {
    RankedPlan replayed = ranked[finalist];
    if (!schedule(menu.lowerings, replayed.plan).can_be_replayed()) continue;
    replayed.plan.is_replayed = true;
    replayed.plan.name += ", replayed as a graph";
    replayed.simulated.bytes =
        real(simulate(schedule(menu.lowerings, replayed.plan), menu.directions).total_bytes());
    finalists.push_back(count_of(ranked));
    ranked.push_back(std::move(replayed));
  }
}

Verdict decide(const std::vector<RankedPlan>& ranked, const Directions& directions) {
  const std::vector<int> order = order_of(ranked, directions);
  const RankedPlan& winner = ranked[order[0]];
  if (!winner.fault.empty()) throw Error("every plan has failed; the best: {}", ranked[0].fault);
  Verdict verdict{winner.plan, cost_of(winner), winner.simulated.latency, {}, directions.scalars()};
  for (size_t i = 1; i < order.size(); ++i) {
    const RankedPlan& each = ranked[order[i]];
    if (i > kMostRivals && each.fault.empty()) continue;
    if (verdict.rivals.size() == 2 * kMostRivals) break;
    const std::string behind =
        each.measured_seconds
            ? why_behind(each.merits(), winner.merits(), directions)
            : "in simulation, " + why_behind(each.simulated, winner.simulated, directions);
    verdict.rivals.push_back({each.plan.name, cost_of(each),
                              static_cast<int64_t>(each.simulated.bytes),
                              each.fault.empty() ? behind : each.fault});
  }
  return verdict;
}

std::vector<double> stakes_of(const Menu& menu) {
  // A group that does not fit where it is fastest may have to run anywhere.
  const bool may_spill = menu.directions.has_budget() || menu.directions.requests() > 1;
  std::vector<double> stakes(menu.kernels.size());
  for (const Contest& contest : menu.contests) {
    const Group& group = menu.groups[contest.group];
    double best = HUGE_VAL;
    for (int place = 0; place < count_of(menu.machine); ++place) {
      const Variant* fastest = variant_for(menu, group, place, Taste::Fastest);
      if (fastest != nullptr && (place == contest.place || !may_spill))
        best = std::min(best, fastest->cost.seconds);
    }
    // The head of a split variant is the fused kernel's contraction again, and gains no more.
    for (const Variant& variant : contest.variants) {
      if (!variant.is_fused() || !variant.failure.empty()) continue;
      const int kernel = variant.parts[0].kernel;
      if (variant.cost.seconds <= kFarBehind * best && !menu.kernels[kernel].is_overridden)
        stakes[kernel] += contest.uses * best;
    }
  }
  return stakes;
}

void imitate(Menu& menu, const Plan& earlier) {
  std::map<std::vector<int>, const Region*> chosen;
  for (const Region& region : earlier.regions) chosen[region.nodes] = &region;
  for (Contest& contest : menu.contests) {
    const auto was_chosen = [&](const Variant& variant) {
      const auto regions = menu.regions_of(menu.groups[contest.group], variant, contest.place);
      return std::ranges::all_of(regions, [&](const Region& each) {
        const auto found = chosen.find(each.nodes);
        return found != chosen.end() && found->second->engine == each.engine &&
               earlier.machine[found->second->place].hardware == menu.machine[each.place].hardware;
      });
    };
    const auto found = std::ranges::find_if(contest.variants, was_chosen);
    if (found == contest.variants.end()) continue;
    contest.variants = {Variant(*found)};
    const Variant& kept = contest.variants[0];
    const auto regions = menu.regions_of(menu.groups[contest.group], kept, contest.place);
    for (size_t i = 0; i < regions.size(); ++i) {
      const int kernel = kept.parts[i].kernel;
      if (kernel >= 0 && menu.kernels[kernel].options.empty())
        menu.kernels[kernel].options = chosen.at(regions[i].nodes)->options;
    }
  }
}

}  // namespace tuneyard::plan
