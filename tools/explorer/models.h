// A model, and the plans that there are for it.
#pragma once

#include <string>
#include <vector>

#include "cache/reader.h"
#include "executor/plan/plan.h"
#include "ir/graph/passes.h"
#include "support/files.h"

namespace tuneyard::explorer {

/// One plan for a model, with the config that it was planned under.
struct Run {
  std::string id;  ///< The same whenever and wherever this plan turns up.
  plan::ChosenPlan chosen;
  std::string origin;  ///< As in a report: "tuned", "cached", "artifact" or "default".
  HardwareClass hardware;
  int64_t unix_milliseconds = 0;  ///< 0 if it is not known.
  int64_t trials = 0;
  double library_seconds = 0;  ///< Of LibTorch alone in the same race; 0 if it was not timed.
  std::string winner;          ///< Its `Key::id`, for as long as the cache has it.
  bool pinned = false;

  static Run of(plan::ChosenPlan chosen, std::string origin, HardwareClass hardware);
  /// Throws InputError if the winner's plan cannot be read.
  static Run of(const Winner& winner, std::string origin, HardwareClass hardware);
};

struct Model {
  std::string id;     ///< If it is from the cache, a `Key::workload_id`.
  std::string file;   ///< Empty if it is from the cache.
  Workload workload;  ///< With no config.
  graph::GraphAnalysis analysis;
  std::vector<Run> saved;  ///< In its artifact.

  /// Throws InputError unless `workload` is a sound graph.
  static Model of(Workload workload);

  const graph::Graph& graph() const { return *analysis.graph; }
  /// Whether the winner is for this graph and these shapes, under whatever config.
  bool is_subject_of(const Key& key) const;
};

/// From a .pt2 file, or an artifact, which has one for each signature. Throws InputError and Error.
std::vector<Model> read_models(const Path& path);

/// `known`, which may have been replaced in the cache since, and the model's winners; oldest first.
std::vector<Run> with_stored_runs(std::vector<Run> known, const Model& model,
                                  const CacheReader& reader);

}  // namespace tuneyard::explorer
