#pragma once

#include <vector>

#include "kernels/cpu/schedule.h"
#include "kernels/cpu/target.h"

namespace tuneyard::cpu {

/// Whole schedules that should be fast, chosen without measuring. The first is the default, and
/// the others differ from it in fusion or in a stage's vector axis, as places to start a search.
std::vector<Schedule> suggest_schedules(const Fusion& fusion, const Target& target);

}  // namespace tuneyard::cpu
