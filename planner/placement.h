// Puts a menu's groups on devices, in the several ways that one objective or another could want.
#pragma once

#include <string>
#include <vector>

#include "planner/menu.h"

namespace tuneyard::plan {

/// Which of its variants a group takes. It takes the fastest if it has none of that kind.
enum class Taste : uint8_t { Fastest, Leanest, Fused, Library };

struct Placement {
  std::string name;         ///< As in "on cuda:0".
  std::vector<int> places;  ///< By group.
};

/// Null if every variant has failed there, or there is none.
const Variant* variant_for(const Menu& menu, const Group& group, int place, Taste taste);

/// Each group has a variant on its place. They need not keep to the budgets.
std::vector<Placement> placements_for(Menu& menu, Taste taste);

Plan plan_of(const Menu& menu, const Placement& placement, Taste taste);

}  // namespace tuneyard::plan
