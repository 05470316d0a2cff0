// Times for regions that nobody has measured. They are always shown as predicted.
#pragma once

#include <vector>

#include "executor/plan/program.h"
#include "ir/graph/graph.h"

namespace tuneyard::plan {

/// From the region's arithmetic and traffic, at rates that are usual for its kind of device.
double estimate_seconds(Lowerings& lowerings, const Region& region, const Place& place);

/// Which of a model's operators find their data in a GPU's level-2 cache.
/// For each of `groups`, which run in that order call after call: whether most of the bytes that it
/// reads have had more than `cache_bytes` pass through the cache since their last use.
std::vector<bool> cold_groups(const graph::Graph& graph,
                              const std::vector<std::vector<int>>& groups, int64_t cache_bytes);

}  // namespace tuneyard::plan
