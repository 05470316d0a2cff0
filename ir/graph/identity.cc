// What a graph is known by in caches. A change to what this gives needs a migration.
#include <map>

#include "ir/graph/passes.h"
#include "support/hash.h"
#include "support/text.h"

namespace tuneyard::graph {
namespace {

/// It names only roots, since which views there are depends on the sizes.
std::string wiring_of(const Graph& graph) {
  std::string text = "graph";
  std::map<int, int> numbers;
  const auto add = [&](std::string_view label, const std::vector<int>& ids) {
    text += fmt::format("\n{}", label);
    for (const int id : ids) {
      const int root = id == kNoValue ? id : graph.root_of(id);
      text += fmt::format(" {}", numbers.emplace(root, count_of(numbers)).first->second);
    }
  };
  add("inputs", graph.inputs);
  for (const Node& node : graph.nodes) {
    add(node.op, node.inputs());
    add("gives", node.outputs);
  }
  for (const Graph::Write& write : graph.writes) add("write", {write.to, write.from});
  add("outputs", graph.outputs);
  return text;
}

std::string anonymous_text(Graph graph) {
  graph.name.clear();
  for (Node& node : graph.nodes) node.id.clear();
  for (Size& size : graph.sizes) size.name.clear();
  for (Value& value : graph.values) {
    value.name.clear();
    value.range.reset();
  }
  return to_text(graph);
}

}  // namespace

GraphAnalysis analyse_graph(const Workload& workload) {
  const auto precision = workload.scalars.find("precision");
  const auto graph =
      with_precision(std::make_shared<const Graph>(simplify(read_graph(workload.source.text))),
                     precision == workload.scalars.end() ? "" : precision->second);
  std::vector<std::string> types;
  std::vector<std::string> shapes;
  std::vector<std::string> scalars;
  types.reserve(graph->inputs.size());
  shapes.reserve(graph->inputs.size());
  scalars.reserve(workload.scalars.size());
  for (const int id : graph->inputs) {
    types.push_back(graph->values[id].type);
    shapes.push_back(fmt::format("({})", join(graph->values[id].shape, ",")));
  }
  for (const auto& [name, value] : workload.scalars)
    scalars.push_back(fmt::format("{}={}", name, value));
  const Signature signature{join(types, " "), join(shapes, " "), digest(anonymous_text(*graph)),
                            join(scalars, " ")};
  return {{graph->name.empty() ? kKind : graph->name, digest(wiring_of(*graph)), signature}, graph};
}

}  // namespace tuneyard::graph
