// Holds a plan to what LibTorch alone computes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "executor/plan/plan_executor.h"
#include "ir/tolerance.h"

namespace tuneyard::plan {

/// By value, from the chain of operators that leads to it. `precision` is as `LibTorch::precision`
/// has it. Each begins as `common`.
std::vector<TolerancePolicy> tolerances_of(const Program& program, const std::string& precision,
                                           const TolerancePolicy& common = {});

/// The memory on `device` of the computed roots that are `wanted`. Throws Error.
std::map<int, Memory> reference_values(const aten::LibTorch& library, const graph::Graph& graph,
                                       const std::vector<Strided>& inputs,
                                       const std::vector<Strided>& weights,
                                       const std::vector<int>& wanted,
                                       const std::string& device = "cpu");

/// By value: it depends on a random node, so that no reference can be had for it.
std::vector<bool> random_values(const graph::Graph& graph);

/// Compares two copies of a root, and describes the worst element if it is beyond the tolerance.
/// NaNs and infinities must be in the same places, and integers equal.
std::optional<std::string> find_difference(const graph::Value& root, const std::byte* actual,
                                           const std::byte* expected,
                                           const TolerancePolicy& policy);

/// Runs both, and names the first region whose values differ; empty
/// if none does. `common` is as for `tolerances_of`.
std::string first_difference(PlanExecutor& executor, const aten::LibTorch& library,
                             const std::vector<Strided>& inputs,
                             const std::vector<Strided>& weights, const Shape& sizes,
                             const TolerancePolicy& common);

}  // namespace tuneyard::plan
