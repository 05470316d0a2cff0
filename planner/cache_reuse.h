// Which of a model's operators find their data in a GPU's level-2 cache.
#pragma once

#include <vector>

#include "ir/graph/graph.h"

namespace tuneyard::plan {

/// For each of `groups`, which run in that order call after call: whether most of the bytes that it
/// reads have had more than `cache_bytes` pass through the cache since their last use.
std::vector<bool> cold_groups(const graph::Graph& graph,
                              const std::vector<std::vector<int>>& groups, int64_t cache_bytes);

}  // namespace tuneyard::plan
