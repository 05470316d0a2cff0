// Ways into a node's arguments, for the passes and the lowering.
#pragma once

#include <string_view>

#include "ir/graph/graph.h"

namespace tuneyard::graph {

/// One of kind None if the node has none of that name.
const Argument& argument_of(const Node& node, std::string_view name);

/// Calls `visit` with each tensor among `arguments`, in order, those in lists too.
template <typename Arguments, typename Visit>
void for_each_tensor(Arguments& arguments, const Visit& visit) {
  for (auto& argument : arguments) {
    if (argument.kind == Argument::Kind::Tensor) visit(argument);
    for_each_tensor(argument.items, visit);
  }
}

/// By value: the node that computes it, or -1.
std::vector<int> producers_of(const Graph& graph);

}  // namespace tuneyard::graph
