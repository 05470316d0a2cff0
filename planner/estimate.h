// What can be told of a region without measuring it: its time, which is always shown as predicted,
// and whether it finds its data in a GPU's level-2 cache.
#pragma once

#include <vector>

#include "executor/plan/program.h"
#include "ir/graph/graph.h"

namespace tuneyard::plan {

/// From the region's arithmetic and traffic, at rates that are usual for its kind of device.
double estimate_seconds(Lowerings& lowerings, const Region& region, const Place& place);

/// For each of `groups`, which run in that order call after call: whether most of the bytes that it
/// reads have had more than `cache_bytes` pass through the cache since their last use.
std::vector<bool> cold_groups(const graph::Graph& graph,
                              const std::vector<std::vector<int>>& groups, int64_t cache_bytes);

}  // namespace tuneyard::plan
