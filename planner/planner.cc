#include "planner/planner.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "executor/plan/own_operators.h"
#include "planner/nontemporal.h"
#include "planner/peak_probe.h"
#include "planner/placement.h"
#include "planner/residency.h"
#include "planner/simulator.h"
#include "support/text.h"

namespace tuneyard::plan {
namespace {

constexpr size_t kFinalists = 3;
constexpr size_t kMostRunnersUp = 8;
/// A simulation is not wrong by more than this.
constexpr double kWithinReach = 2;
/// Tuning seldom makes up for more.
constexpr double kFarBehind = 4;
/// Whatever the objective, the faster of two equals wins.
constexpr double kTieBreak = 1e-9;
constexpr const char* kAdviceToMap =
    ". Only weights that lie in a mapped file can be streamed: load them with "
    "model.load_state_dict(torch.load(path, mmap=True), assign=True), and keep the file";

PlanConfig::Weights weights_of(const PlanConfig& config) {
  switch (config.objective) {
    case Objective::Latency: return {1, 0, 0};
    case Objective::Throughput: return {0, 1, 0};
    case Objective::Memory: return {0, 0, 1};
    case Objective::Balanced: return {1, 0, 1};
    case Objective::Weighted: break;
  }
  return config.weights;
}

double ratio(double value, double least) {
  return value == least ? 1 : value / std::max(least, 1e-12);
}

/// As in "it takes 1.42x as long".
std::string why_behind(const Metrics& loser, const Metrics& winner, const PlanConfig& config) {
  const auto [latency, throughput, memory] = weights_of(config);
  std::vector<std::string> reasons;
  if (throughput > 0 && loser.interval > winner.interval) {
    reasons.push_back(
        fmt::format("it has {:.2f}x the throughput", ratio(winner.interval, loser.interval)));
  }
  if (memory > 0 && loser.bytes > winner.bytes)
    reasons.push_back(fmt::format("it needs {:.2f}x the memory", ratio(loser.bytes, winner.bytes)));
  if ((latency > 0 || reasons.empty()) && loser.latency > winner.latency)
    reasons.push_back(
        fmt::format("it takes {:.2f}x as long", ratio(loser.latency, winner.latency)));
  return reasons.empty() ? "it is no better" : join(reasons, ", and ");
}

bool exceeds_budget(const Simulation& simulation, const PlanSpace& space, size_t place) {
  const int64_t budget = space.config.budget_of(space.machine[place]);
  return budget > 0 && simulation.peak_bytes[place] > budget;
}

std::string excess_of(const Simulation& simulation, const PlanSpace& space) {
  for (size_t i = 0; i < space.machine.size(); ++i) {
    const Place& place = space.machine[i];
    if (!exceeds_budget(simulation, space, i)) continue;
    return fmt::format("it needs {} bytes on {}, but {} is {}", simulation.peak_bytes[i],
                       place.name, place.is_gpu() ? "vram_budget_bytes" : "ram_budget_bytes",
                       space.config.budget_of(place));
  }
  return "";
}

RankedPlan simulated(PlanSpace& space, Plan plan) {
  const Simulation simulation = simulate(schedule(space.lowerings, plan), space.config);
  return {std::move(plan),
          {simulation.latency, simulation.interval, real(simulation.total_bytes())},
          excess_of(simulation, space),
          std::nullopt,
          exceeds_budget(simulation, space, kHost)};
}

std::vector<double> scores_of(const std::vector<RankedPlan>& all, const PlanConfig& config) {
  std::vector<Metrics> metrics(all.size());
  std::ranges::transform(all, metrics.begin(), &RankedPlan::metrics);
  return scores_of(metrics, config);
}

/// Positions in `all`: the sound before the faulty, the measured before the rest, then by score.
std::vector<int> order_of(const std::vector<RankedPlan>& all, const PlanConfig& config) {
  const std::vector<double> scores = scores_of(all, config);
  std::vector<int> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int i) {
    return std::tuple(!all[i].fault.empty(), !all[i].measured_seconds, scores[i]);
  });
  return order;
}

[[noreturn]] void explain_lack(const PlanSpace& space) {
  for (const Decision& decision : space.decisions) {
    const auto has_failed = [](const Variant& each) { return !each.failure.empty(); };
    if (!std::ranges::all_of(decision.variants, has_failed)) continue;
    throw Error("every way to run '{}' has failed: {}",
                space.lowerings.graph()->nodes[space.groups[decision.group].nodes[0]].id,
                decision.variants[0].failure);
  }
  throw InputError("the overrides name GPUs of both vendors, but allow_mixed_vendor is false");
}

Cost cost_of(const RankedPlan& candidate) {
  return {candidate.metrics().latency, candidate.measured_seconds.has_value()};
}

}  // namespace

std::vector<double> scores_of(const std::vector<Metrics>& all, const PlanConfig& config) {
  std::vector<double> scores(all.size());
  if (all.empty()) return scores;
  const auto least = [&](double Metrics::* term) { return std::ranges::min(all, {}, term).*term; };
  const Metrics best{least(&Metrics::latency), least(&Metrics::interval), least(&Metrics::bytes)};
  const auto [latency, throughput, memory] = weights_of(config);
  for (size_t i = 0; i < all.size(); ++i) {
    const double slowness = ratio(all[i].latency, best.latency);
    scores[i] = (latency * slowness + throughput * ratio(all[i].interval, best.interval) +
                 memory * ratio(all[i].bytes, best.bytes)) /
                    (latency + throughput + memory) +
                kTieBreak * (slowness - 1);
  }
  return scores;
}

Metrics RankedPlan::metrics() const {
  if (!measured_seconds) return simulated;
  return {*measured_seconds, simulated.interval * *measured_seconds / simulated.latency,
          simulated.bytes};
}

bool RankedPlan::is_all_library() const {
  return std::ranges::count(plan.regions, Engine::Generated, &Region::engine) == 0;
}

std::vector<RankedPlan> rank_plans(PlanSpace& space) {
  std::vector<RankedPlan> all;
  std::set<std::string> seen;
  // Of equal plans the first keeps its name, so the plainest names come first.
  for (const Preference preference :
       {Preference::Library, Preference::Fused, Preference::Fastest, Preference::Leanest}) {
    for (const Placement& placement : placements_for(space, preference)) {
      const RankedPlan candidate{plan_of(space, placement, preference)};
      const bool belies_name = preference == Preference::Library && !candidate.is_all_library() &&
                               space.config.policy != Policy::LibraryOnly;
      if (belies_name || !seen.insert(candidate.plan.essence()).second) continue;
      all.push_back(simulated(space, candidate.plan));
      if (auto streamed = with_streaming(space, candidate.plan))
        all.push_back(simulated(space, std::move(*streamed)));
    }
  }
  if (all.empty()) explain_lack(space);
  std::vector<RankedPlan> ranked;
  ranked.reserve(all.size());
  for (const int i : order_of(all, space.config)) ranked.push_back(std::move(all[i]));
  if (ranked[0].fault.empty()) return ranked;
  const RankedPlan& leanest = *std::ranges::min_element(
      ranked, {}, [](const RankedPlan& each) { return each.simulated.bytes; });
  const bool could_map = leanest.exceeds_ram_budget && space.config.mapped_weights.size() <
                                                           space.lowerings.graph()->weights.size();
  throw InputError("no plan is within the memory budgets; the leanest is {}, and {}{}",
                   leanest.plan.name, leanest.fault, could_map ? kAdviceToMap : "");
}

std::vector<int> finalists_among(const std::vector<RankedPlan>& ranked, const PlanConfig& config) {
  const std::vector<double> scores = scores_of(ranked, config);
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

void add_replays(PlanSpace& space, std::vector<RankedPlan>& ranked, std::vector<int>& finalists) {
  // Calls of a graph cannot overlap, and it holds on to all of its memory.
  if (space.config.requests() > 1 || space.config.has_budget()) return;
  // A worker cannot tell whether a user's own operator can be captured.
  const graph::Graph& graph = *space.lowerings.graph();
  for (int node = 0; node < count_of(graph.nodes); ++node) {
    if (!space.lowerings.is_constant_node(node) && is_own_operator(graph, node)) return;
  }
  for (const int finalist : std::vector(finalists)) {
    RankedPlan replayed = ranked[finalist];
    if (!schedule(space.lowerings, replayed.plan).can_be_replayed()) continue;
    replayed.plan.is_replayed = true;
    replayed.plan.name += ", replayed as a graph";
    replayed.simulated.bytes =
        real(simulate(schedule(space.lowerings, replayed.plan), space.config).total_bytes());
    finalists.push_back(count_of(ranked));
    ranked.push_back(std::move(replayed));
  }
}

void add_nontemporal(PlanSpace& space, const RankedPlan& untuned, std::vector<RankedPlan>& ranked,
                     std::vector<int>& finalists) {
  for (RankedPlan each : {ranked[finalists[0]], untuned}) {
    std::optional<Plan> plan = with_nontemporal_reads(space, each.plan);
    const auto is_same = [&](int other) { return ranked[other].plan.essence() == plan->essence(); };
    if (!plan || std::ranges::any_of(finalists, is_same)) continue;
    const bool is_tuned = each.plan.essence() != untuned.plan.essence();
    each.plan = std::move(*plan);
    each.plan.name += is_tuned ? ", nontemporal" : ", untuned and nontemporal";
    finalists.push_back(count_of(ranked));
    ranked.push_back(std::move(each));
  }
}

ChosenPlan decide(const std::vector<RankedPlan>& ranked, const PlanConfig& config) {
  const std::vector<int> order = order_of(ranked, config);
  const RankedPlan& winner = ranked[order[0]];
  if (!winner.fault.empty()) throw Error("every plan has failed; the best: {}", ranked[0].fault);
  ChosenPlan chosen{winner.plan, cost_of(winner), winner.simulated.latency, {}, config.scalars()};
  for (size_t i = 1; i < order.size(); ++i) {
    const RankedPlan& each = ranked[order[i]];
    if (i > kMostRunnersUp && each.fault.empty()) continue;
    if (chosen.runners_up.size() == 2 * kMostRunnersUp) break;
    const std::string behind =
        each.measured_seconds
            ? why_behind(each.metrics(), winner.metrics(), config)
            : "in simulation, " + why_behind(each.simulated, winner.simulated, config);
    chosen.runners_up.push_back({each.plan.name, cost_of(each),
                                 static_cast<int64_t>(each.simulated.bytes),
                                 each.fault.empty() ? behind : each.fault});
  }
  return chosen;
}

ChosenPlan decide_without_measuring(PlanSpace& space) {
  ChosenPlan chosen = decide(rank_plans(space), space.config);
  if (gains_from_nontemporal_reads(space.machine[kHost].hardware))
    chosen.plan = with_nontemporal_reads(space, chosen.plan).value_or(chosen.plan);
  return chosen;
}

std::vector<double> stakes_of(const PlanSpace& space, double peak) {
  // A group that does not fit where it is fastest may have to run anywhere.
  const bool may_spill = space.config.has_budget() || space.config.requests() > 1;
  std::vector<double> stakes(space.kernels.size());
  for (const Decision& decision : space.decisions) {
    const Group& group = space.groups[decision.group];
    double best = HUGE_VAL;
    for (int place = 0; place < count_of(space.machine); ++place) {
      const Variant* fastest = variant_for(space, group, place, Preference::Fastest);
      if (fastest != nullptr && (place == decision.place || !may_spill))
        best = std::min(best, fastest->cost.seconds);
    }
    // The head of a split variant is the fused kernel's contraction again, and gains no more.
    const Variant* fused = variant_for(space, group, decision.place, Preference::Fused);
    if (fused == nullptr || !fused->is_fused()) continue;
    const int kernel = fused->parts[0].kernel;
    if (fused->cost.seconds <= kFarBehind * best && !space.kernels[kernel].is_overridden)
      stakes[kernel] += decision.uses * best * headroom_of(space, decision, *fused, peak);
  }
  return stakes;
}

void imitate(PlanSpace& space, const Plan& earlier) {
  std::map<std::vector<int>, const Region*> chosen;
  for (const Region& region : earlier.regions) chosen[region.nodes] = &region;
  for (Decision& decision : space.decisions) {
    const auto was_chosen = [&](const Variant& variant) {
      const auto regions = space.regions_of(space.groups[decision.group], variant, decision.place);
      return std::ranges::all_of(regions, [&](const Region& each) {
        const auto found = chosen.find(each.nodes);
        return found != chosen.end() && found->second->engine == each.engine &&
               found->second->algorithm == each.algorithm &&
               earlier.machine[found->second->place].hardware == space.machine[each.place].hardware;
      });
    };
    const auto found = std::ranges::find_if(decision.variants, was_chosen);
    if (found == decision.variants.end()) continue;
    decision.variants = {Variant(*found)};
    const Variant& kept = decision.variants[0];
    const auto regions = space.regions_of(space.groups[decision.group], kept, decision.place);
    for (size_t i = 0; i < regions.size(); ++i) {
      const int kernel = kept.parts[i].kernel;
      if (kernel >= 0 && space.kernels[kernel].options.empty() &&
          earlier.has_own_layouts == space.has_own_layouts)
        space.kernels[kernel].options = chosen.at(regions[i].nodes)->options;
    }
  }
}

}  // namespace tuneyard::plan
