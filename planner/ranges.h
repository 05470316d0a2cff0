// The sizes at which a graph whose shapes vary is planned and measured.
#pragma once

#include <optional>
#include <vector>

#include "executor/plan/config.h"

namespace tuneyard::plan {

/// Those of the one plan that is made without measuring. Under a budget they are the widest.
Shape sizes_to_plan_for(const graph::Graph& graph, const PlanConfig& config);

/// Those that each get a plan of their own, with ascending products. There is at least one.
std::vector<Shape> sizes_to_tune_for(const graph::Graph& graph, const PlanConfig& config);

/// Sizes that the graph can have, about `share` of the way from `low` to `high` on a scale of
/// logarithms.
std::optional<Shape> sizes_between(const graph::Graph& graph, const Shape& low, const Shape& high,
                                   double share);

}  // namespace tuneyard::plan
