// Made-up weights in a mapped file, where those that the host streams have to lie. A worker then
// times what a user's call does, and needs no memory that Linux cannot reclaim for them.
#pragma once

#include <map>
#include <vector>

#include "ir/graph/graph.h"
#include "support/mapped_file.h"
#include "support/random.h"

namespace tuneyard {

/// By root, for the weights at those positions. The file has no name, and goes with the last of
/// them. Throws Error.
std::map<int, MappedBytes> make_up_in_file(const graph::Graph& graph,
                                           const std::vector<int>& positions, Random& random);

}  // namespace tuneyard
