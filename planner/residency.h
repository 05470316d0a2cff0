// Decides which weights stay on a device that has a budget, and which pass through it in each call.
#pragma once

#include <optional>

#include "planner/plan_space.h"

namespace tuneyard::plan {

/// `plan`, streaming what its budgets have no room for, and on a GPU that has a budget, what it
/// would upload in each call anyway. Nothing if there is no such weight. If even streaming them all
/// is not enough, it gives that plan, with no window to spare.
std::optional<Plan> with_streaming(PlanSpace& space, Plan plan);

}  // namespace tuneyard::plan
