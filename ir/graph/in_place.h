// Operators that change a part of a tensor which the graph then writes back, as an update of a
// key-value cache does. Run in place, they copy nothing else.
#pragma once

#include <optional>

#include "ir/graph/graph.h"

namespace tuneyard::graph {

/// Whether the node's result is its first argument, an input or a weight, after a call.
bool can_update_in_place(const Graph& graph, int index);

/// Of such a node, if all that it does is to copy its second argument into a view of its first.
std::optional<Value> filled_view(const Graph& graph, int index);

/// Any other such node, as a graph with one node and no result. Its inputs are the roots that the
/// node reads, ascending.
Graph in_place_form(const Graph& graph, int index);

}  // namespace tuneyard::graph
