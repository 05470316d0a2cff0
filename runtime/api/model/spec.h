// What a model is compiled from, and what compiling makes of it for one machine.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "executor/plan/binaries.h"
#include "executor/plan/reference.h"
#include "ir/graph/passes.h"

namespace tuneyard::tt {

struct ModelSpec {
  /// The graph says whether its weights are frozen, as an artifact's does. Throws InputError.
  ModelSpec(std::string graph_json, std::string config_json);
  /// The same, but the config says so.
  static std::shared_ptr<const ModelSpec> of_capture(const std::string& graph_json,
                                                     const std::string& config_json);

  /// The same for these sizes alone. Its values have the same numbers.
  std::shared_ptr<const ModelSpec> fixed_at(const Shape& sizes) const;

  const graph::Graph& graph() const { return *analysis.graph; }
  Workload workload_under(const plan::PlanConfig& given) const;
  std::string graph_text;
  std::string config_text;
  plan::PlanConfig config;  ///< With no machine and no precision.
  std::string target;
  std::optional<double> time_budget;
  bool validates = true;  ///< Or else plans are taken on trust.
  StatedTolerance stated;
  graph::GraphAnalysis analysis;
};

struct Build {
  plan::ChosenPlan chosen;
  plan::Program program;
  std::string origin;
  int64_t trials = 0;
  /// Its front end has not had the chance to compare it with eager, so its first call does.
  bool is_unchecked = false;
  /// By name. They are kept, since their files may not last until the model is saved.
  std::map<std::string, std::string> code;
  plan::Binaries files;
  plan::Compiler compiler;  ///< It keeps those files that are temporary.
};

}  // namespace tuneyard::tt
