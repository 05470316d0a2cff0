// Inputs and weights for a graph, which travels without its own.
#pragma once

#include <cstddef>

#include "ir/graph/graph.h"
#include "support/random.h"

namespace tuneyard {

/// Weights are drawn so that a deep network's values neither die out nor overflow, and vectors,
/// which may be variances, are positive.
void make_up(const graph::Value& value, std::byte* data, Random& random);

}  // namespace tuneyard
