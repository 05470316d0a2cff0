// Puts a plan space's groups on devices, in the several ways that one objective or another could
// want.
#pragma once

#include <string>
#include <vector>

#include "planner/plan_space.h"

namespace tuneyard::plan {

/// Which of its variants a group takes. It takes the fastest if it has none of that kind.
enum class Preference : uint8_t { Fastest, Leanest, Fused, Library };

struct Placement {
  std::string name;         ///< As in "on cuda:0".
  std::vector<int> places;  ///< By group.
};

/// Null if every variant has failed there, or there is none.
const Variant* variant_for(const PlanSpace& space, const Group& group, int place,
                           Preference preference);

/// Each group has a variant on its place. They need not keep to the budgets.
std::vector<Placement> placements_for(PlanSpace& space, Preference preference);

Plan plan_of(const PlanSpace& space, const Placement& placement, Preference preference);

}  // namespace tuneyard::plan
