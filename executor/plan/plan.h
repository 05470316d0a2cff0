// One way to run a graph, as data. It holds options, never code.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "executor/plan/config.h"
#include "ir/graph/lowering.h"

namespace tuneyard::plan {

/// A time, and whether a worker has measured it.
struct Cost {
  double seconds = 0;
  bool is_measured = false;
};

struct Region {
  std::vector<int> nodes;  ///< Of the simplified graph, ascending.
  Engine engine = Engine::Library;
  int place = kHost;
  Options options;  ///< The nearest legal ones are used.
  Cost cost;
  bool is_cold = false;  ///< Most of what it reads has left the GPU's cache by its turn.
  graph::Algorithm algorithm = graph::Algorithm::Plain;
};

/// Between the host and a GPU.
struct TransferCost {
  double latency = 10e-6;
  double bytes_per_second = 10e9;
  bool is_measured = false;
};

/// The weights that pass through a place in each call: a GPU's from the host, and the host's from
/// mapped files.
struct Streaming {
  std::set<int> roots;
  int64_t window_bytes = 0;  ///< One is fetched early if those that are there then take no more.
};

struct Plan {
  std::string name;
  Machine machine;
  std::vector<Region> regions;      ///< In the order in which they start.
  std::vector<TransferCost> links;  ///< By place, or none.
  /// Its launches are captured once as a CUDA or HIP graph, which each call replays.
  bool is_replayed = false;
  /// It is raced as a part of a larger plan, so only the time that a GPU spends on it counts.
  bool is_part = false;
  std::map<int, Streaming> streaming;  ///< By place.
  /// Those that it is made for, if not the graph's typical ones. It runs at any within the bounds.
  Shape sizes;
  bool has_own_layouts = false;  ///< Its regions are those of `graph::with_own_layouts`.

  bool streams(int root, int place) const;
  /// Equal for plans that run alike: it has no name and no times.
  std::string essence() const;
};

/// A plan that has lost.
struct RunnerUp {
  std::string name;
  Cost cost;
  int64_t peak_bytes = 0;
  std::string reason;
};

/// What planning ends with, and the cache keeps.
struct ChosenPlan {
  Plan plan;
  Cost cost;  ///< End to end.
  double simulated_seconds = 0;
  std::vector<RunnerUp> runners_up;
  PlanConfig::Scalars config;  ///< What it was planned under.
  /// It gets the calls whose sizes have this product or more, unless another has a higher one.
  int64_t cut = 0;
};

std::string to_text(const ChosenPlan& chosen);
/// One for each range of a graph's sizes. The text is also that of the first.
std::string to_text(const std::vector<ChosenPlan>& ranges);
/// These throw InputError. The first takes a plan's essence, or a chosen plan.
Plan read_plan(const std::string& text);
ChosenPlan read_chosen_plan(const std::string& text);
std::vector<ChosenPlan> read_chosen_plans(const std::string& text);

}  // namespace tuneyard::plan
