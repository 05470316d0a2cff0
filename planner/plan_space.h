// What a plan can be made of: a graph's groups of operators, and the ways to run each on each
// device that the config allows. Groups that are alike share one decision between those ways.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "executor/plan/program.h"

namespace tuneyard::plan {

/// One way to run a group.
struct Variant {
  /// Consecutive nodes of the group, up to the one at `end`.
  struct Part {
    int end = 0;
    int kernel = -1;   ///< In `PlanSpace::kernels`; -1 for the library.
    double share = 1;  ///< Of the variant's time, as estimated.
  };

  std::vector<Part> parts;
  int64_t extra_bytes = 0;  ///< Packed weights, temporaries, and what passes between its parts.
  Cost cost;
  std::string failure;  ///< Why it is out, if it is.

  bool is_fused() const { return parts.size() == 1 && parts[0].kernel >= 0; }
  bool is_library() const { return parts.size() == 1 && parts[0].kernel < 0; }
};

struct Decision {
  int place = kHost;  ///< The first of its hardware class.
  int group = 0;      ///< The first of those that are alike.
  int uses = 0;       ///< How many are.
  Workload workload;  ///< The group as a graph of its own.
  std::vector<Variant> variants;
  bool is_cold = false;  ///< As for a region.
};

struct KernelChoice {
  std::shared_ptr<const GeneratedRegion> generated;
  int place = kHost;
  Options options;
  bool is_overridden = false;
  bool is_cold = false;  ///< As for a region.
};

struct Group {
  std::vector<int> nodes;
  std::vector<int> decisions;  ///< By place; -1 where it cannot run.
};

/// For one thread at a time. Costs start as estimates, and options as the default ones.
struct PlanSpace {
  /// Throws InputError if the config cannot be followed. With `expects_options`, its kernels are
  /// those that an override's mapping options would be for.
  PlanSpace(std::shared_ptr<const graph::Graph> graph, PlanConfig given, Machine places,
            bool expects_options = false);

  /// Those of the graph whose groups these are.
  Lowerings& laid_out() { return has_own_layouts ? lowerings.own_layouts() : lowerings; }

  /// Whether it may get more than what no other place can run.
  bool is_open(int place) const;

  /// The variant's regions for one group on one place.
  std::vector<Region> regions_of(const Group& group, const Variant& variant, int place) const;
  /// The variant as a plan for its decision's workload.
  Plan trial_of(const Decision& decision, const Variant& variant) const;

  Lowerings lowerings;
  PlanConfig config;
  Machine machine;
  std::vector<Group> groups;  ///< In an order in which they can run.
  std::vector<Decision> decisions;
  std::vector<KernelChoice> kernels;
  std::vector<TransferCost> links;  ///< By place.
  std::optional<int> only_place;
  bool has_own_layouts = false;  ///< As for a plan.
};

/// The GPU that has the graph's inputs and results, unless the config asks for more than it.
/// Plans then stay there, since a call would have to wait for anything that leaves it.
std::optional<int> only_place_for(const graph::Graph& graph, const PlanConfig& config,
                                  const Machine& machine);

/// A machine with `place` alone, and its host.
Machine machine_around(const Place& place);

}  // namespace tuneyard::plan
