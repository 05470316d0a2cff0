// Whether a CPU's kernels read their matrices past the outer caches. That pays only if a model is
// far larger than those, so no kernel that is timed alone can tell.
#pragma once

#include <optional>

#include "planner/plan_space.h"

namespace tuneyard::plan {

/// `plan` with the option `nontemporal` in each region whose matrix leaves the caches between two
/// calls anyway. Nothing if that changes no region.
std::optional<Plan> with_nontemporal_reads(PlanSpace& space, Plan plan);

/// Whether that may be taken to be faster without a race. On Intel's servers such reads also bypass
/// the level-2 cache and its prefetcher, which can cost more than it saves.
bool gains_from_nontemporal_reads(const HardwareClass& host);

}  // namespace tuneyard::plan
