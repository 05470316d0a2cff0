// What the cache knows from the searches that are most like one that is about to begin: for other
// shapes, other hardware of the same kind, or another compiler.
#pragma once

#include <vector>

#include "cache/reader.h"
#include "tuner/strategy.h"

namespace tuneyard {

/// For each of a few, its results, moved to the nearest legal points of `space`.
std::vector<std::vector<Observation>> related_searches(const CacheReader& reader, const Key& key,
                                                       const Space& space);

}  // namespace tuneyard
