// What the cache knows that can help a search which is about to begin.
#pragma once

#include <vector>

#include "cache/reader.h"
#include "tuner/strategy.h"

namespace tuneyard {

/// The few that are most like it: for other shapes, other hardware of the same kind, or another
/// compiler. Each has its results moved to the nearest points of `space`, legal or not.
std::vector<std::vector<Observation>> related_searches(const CacheReader& reader, const Key& key,
                                                       const Space& space);

/// From some searches for any other workloads on the same hardware.
Experience experience_of_others(const CacheReader& reader, const Key& key);

}  // namespace tuneyard
