#pragma once

#include "ir/graph/graph.h"

namespace tuneyard::graph {

/// Throws InputError unless `graph` is all that graph.h promises. A computed value may lack a node
/// if nothing reads it, as `simplify` leaves some.
void check_graph(const Graph& graph);

}  // namespace tuneyard::graph
