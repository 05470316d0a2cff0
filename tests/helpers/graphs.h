// Graphs for tests of planning.
#pragma once

#include <string>

#include "executor/plan/config.h"
#include "ir/analysis.h"
#include "ir/graph/passes.h"

namespace tuneyard::test {

/// A square linear layer and a ReLU, `layers` times over. The ids are "0/linear", "0/relu" and so
/// on. `config` is JSON, as for `PlanConfig::from_json`.
Workload layers_of(int layers, int64_t rows, int64_t width, const std::string& config = "{}",
                   const std::string& device = "cpu");

}  // namespace tuneyard::test
