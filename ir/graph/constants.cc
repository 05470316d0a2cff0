// What in a graph is the same at every call.
#include "ir/graph/arguments.h"
#include "ir/graph/passes.h"

namespace tuneyard::graph {
namespace {

struct Constants {
  std::vector<bool> nodes;
  std::vector<bool> values;
};

Constants find_constants(const Graph& graph) {
  Constants found{std::vector<bool>(graph.nodes.size()), std::vector<bool>(graph.values.size())};
  std::vector<bool> is_result(graph.values.size());
  for (const int id : graph.results) is_result[id] = true;
  for (const int id : graph.weights) found.values[id] = graph.has_frozen_weights;
  for (const Graph::Write& write : graph.writes) found.values[graph.root_of(write.to)] = false;
  for (int index = 0; index < count_of(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    bool constant = !node.is_random && !is_check(node);
    for_each_tensor(node.arguments, [&](const Argument& tensor) {
      constant = constant && found.values[graph.root_of(tensor.integer)];
    });
    for (const int id : node.outputs) constant = constant && (id == kNoValue || !is_result[id]);
    found.nodes[index] = constant;
    for (const int id : node.outputs) {
      if (id != kNoValue) found.values[id] = constant;
    }
  }
  for (int id = 0; id < count_of(graph.values); ++id)
    found.values[id] = found.values[graph.root_of(id)];
  return found;
}

}  // namespace

std::vector<bool> constant_nodes(const Graph& graph) { return find_constants(graph).nodes; }
std::vector<bool> constant_values(const Graph& graph) { return find_constants(graph).values; }

}  // namespace tuneyard::graph
