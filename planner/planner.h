// From a plan space to candidate plans, and from those to the one that best serves the objective.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "planner/plan_space.h"

namespace tuneyard::plan {

/// Lower is better in each.
struct Metrics {
  double latency = 0;
  double interval = 0;
  double bytes = 0;
};

/// Each term is divided by its least among `all` before they are mixed, so 1 is the best possible.
std::vector<double> scores_of(const std::vector<Metrics>& all, const PlanConfig& config);

struct RankedPlan {
  Plan plan;
  Metrics simulated;
  std::string fault;  ///< Why it cannot win, if it cannot.
  std::optional<double> measured_seconds;
  bool exceeds_ram_budget = false;

  /// As simulated, with the times scaled to what was measured.
  Metrics metrics() const;
  bool is_all_library() const;
};

/// Distinct plans, the best first and those over a budget last. Throws InputError if none is within
/// the budgets, and Error if some group has no variant left.
std::vector<RankedPlan> rank_plans(PlanSpace& space);

/// The positions of those to time end to end: the best few, and the best that is all library.
std::vector<int> finalists_among(const std::vector<RankedPlan>& ranked, const PlanConfig& config);

/// Adds to both lists each finalist that can be replayed as a graph, in that form. Only a race can
/// tell whether the launches that it saves outweigh its copies.
void add_replays(PlanSpace& space, std::vector<RankedPlan>& ranked, std::vector<int>& finalists);

/// Adds to both lists the first finalist with nontemporal reads, and the same of `untuned`, the
/// best plan before any measurement. Kernels were tuned with their matrices in the cache, and may
/// be slower for it.
void add_nontemporal(PlanSpace& space, const RankedPlan& untuned, std::vector<RankedPlan>& ranked,
                     std::vector<int>& finalists);

/// The best without a fault, among those that were measured if any was. Throws Error if there is
/// none.
ChosenPlan decide(const std::vector<RankedPlan>& ranked, const PlanConfig& config);

/// From the estimates alone.
ChosenPlan decide_without_measuring(PlanSpace& space);

/// By kernel, the time that is at stake in it; 0 for one that is too far behind to be worth tuning.
/// Given the host's `peak`, in operations a second, only what lies above that roofline is.
std::vector<double> stakes_of(const PlanSpace& space, double peak = 0);

/// Narrows the plan space to what `earlier` chose for a graph of the same structure, with its
/// options.
void imitate(PlanSpace& space, const Plan& earlier);

}  // namespace tuneyard::plan
