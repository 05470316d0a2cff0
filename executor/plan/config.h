// All that a user says about how a graph is to be planned. It travels as a workload's scalars, and
// so is part of the cache key. Only the planner acts on it.
#pragma once

#include <map>
#include <string>

#include "executor/plan/machine.h"
#include "ir/analysis.h"
#include "ir/graph/graph.h"
#include "support/json.h"
#include "tunable/space.h"

namespace tuneyard::plan {

enum class Objective : uint8_t { Latency, Throughput, Memory, Balanced, Weighted };
enum class Policy : uint8_t { Tuned, LibraryOnly, FuseAll, NoFusion };
enum class Engine : uint8_t { Generated, Library };

std::string name_of(Objective objective);
std::string name_of(Policy policy);
/// "generated" or "torch", which users know as executors.
std::string name_of(Engine engine);
/// Throws InputError.
Engine engine_named(const Json& name);

struct Override {
  std::optional<Engine> engine;
  std::string device;
  bool fusion_break = false;  ///< No later operator fuses with it.
  Options options;            ///< Of the kernel that has it.
};

struct PlanConfig {
  using Scalars = std::map<std::string, std::string>;
  struct Weights {
    double latency = 1;
    double throughput = 1;
    double memory = 1;
  };

  Objective objective = Objective::Latency;
  Weights weights;
  int64_t inflight = 4;
  bool allow_cpu = true;
  bool allow_gpu = true;
  bool allow_mixed_vendor = true;
  int64_t vram_bytes = 0;  ///< For each GPU; 0 for no limit.
  int64_t ram_bytes = 0;
  bool allow_generated = true;
  bool allow_library = true;  ///< Even if not, it runs what cannot be lowered.
  Policy policy = Policy::Tuned;
  std::map<std::string, Override> overrides;  ///< By the operator's id.
  std::string precision;                      ///< See `LibTorch::precision`.
  Machine machine;                            ///< Empty for the job's device alone.
  /// The positions of the weights that lie in mapped files, which the host can stream.
  std::vector<int> mapped_weights;

  /// From an object with the names of CompileConfig. Both throw InputError.
  static PlanConfig from_json(const Json& config);
  static PlanConfig from_scalars(const Scalars& scalars);
  /// Without what is at its default.
  Scalars scalars() const;

  Machine machine_for(const Device& device) const {
    return machine.empty() ? machine_of(device) : machine;
  }
  bool allows(const Place& place) const { return place.is_gpu() ? allow_gpu : allow_cpu; }
  bool has_budget() const { return vram_bytes > 0 || ram_bytes > 0; }
  int64_t budget_of(const Place& place) const { return place.is_gpu() ? vram_bytes : ram_bytes; }
  /// The requests whose working memory has to be there at once.
  int64_t requests() const;

  /// Throws InputError for an override of an operator that `graph` does not have to run.
  void check(const graph::Graph& graph) const;
};

/// The graph's text, with its weights frozen if `choice`, the config's `freeze_weights`, is true.
/// That belongs to the graph, whose operators it changes. Throws InputError.
std::string with_frozen_weights(const std::string& graph_text, const Json& choice);

/// Spells a graph's scalars in the one way that its key has them. Throws InputError.
void tidy_scalars(Workload& workload);

Json to_json(const Machine& machine);
/// Throws InputError.
Machine machine_from(const Json& list);

}  // namespace tuneyard::plan
