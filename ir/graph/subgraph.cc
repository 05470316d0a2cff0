// A region's border, and the region as a graph of its own.
#include <algorithm>
#include <map>

#include "ir/graph/passes.h"

namespace tuneyard::graph {
namespace {

bool takes_subscripts(const Node& node) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"embedding", "index", "gather", "scatter", "take"},
      [&](std::string_view word) { return node.op.find(word) != std::string::npos; });
}

class Extractor {
 public:
  Extractor(const Graph& graph, const std::string& device)
      : graph_(graph), device_(device), constant_(constant_values(graph)) {}

  Graph run(const std::vector<int>& nodes) {
    part_.name = "region";
    for (const int index : nodes) add_node(graph_.nodes[index]);
    for (const int root : escaping_roots(graph_, nodes)) part_.results.push_back(numbers_.at(root));
    part_.outputs = part_.results;
    if (vary(graph_, nodes)) {
      part_.sizes = graph_.sizes;
      for (Size& size : part_.sizes) size.name.clear();
      part_.formulas = graph_.formulas;
      part_.conditions = graph_.conditions;
    }
    return std::move(part_);
  }

 private:
  void add_node(Node node) {
    node.id = fmt::format("n{}", part_.nodes.size());
    for_each_tensor(node.arguments, [&](Argument& tensor) {
      tensor.integer = number_of_read(tensor.integer);
      Value& root = part_.values[part_.root_of(tensor.integer)];
      // No example shows what the rest of the graph computes, and 0 is the one safe subscript.
      if (!root.range && root.kind != Value::Kind::Computed && takes_subscripts(node) &&
          (root.type == "int64" || root.type == "int32")) {
        root.range = Range{0, 1};
      }
    });
    for (int& id : node.outputs) {
      if (id != kNoValue) id = add_value(id, Value::Kind::Computed, kNoValue);
    }
    part_.nodes.push_back(std::move(node));
  }

  int number_of_read(int id) {
    if (const auto known = numbers_.find(id); known != numbers_.end()) return known->second;
    const int base = graph_.values[id].base;
    if (base != kNoValue) return add_value(id, Value::Kind::View, number_of_read(base));
    const bool constant = constant_[id];
    const int number = add_value(id, constant ? Value::Kind::Weight : Value::Kind::Input, kNoValue);
    (constant ? part_.weights : part_.inputs).push_back(number);
    return number;
  }

  int add_value(int id, Value::Kind kind, int base) {
    const int number = count_of(part_.values);
    Value& value = part_.values.emplace_back(graph_.values[id]);
    value.kind = kind;
    value.name = fmt::format("v{}", number);
    value.base = base;
    value.device = device_;
    numbers_[id] = number;
    return number;
  }

  const Graph& graph_;
  const std::string& device_;
  std::vector<bool> constant_;
  std::map<int, int> numbers_;  // In the part, by number in the whole.
  Graph part_;
};

}  // namespace

std::vector<int> escaping_roots(const Graph& graph, const std::vector<int>& nodes) {
  std::vector<bool> inside(graph.nodes.size());
  for (const int index : nodes) inside[index] = true;
  std::vector<bool> wanted(graph.values.size());
  for (const int id : graph.results) wanted[id] = true;
  for (int index = 0; index < count_of(graph.nodes); ++index) {
    if (inside[index]) continue;
    for_each_tensor(graph.nodes[index].arguments,
                    [&](const Argument& tensor) { wanted[graph.root_of(tensor.integer)] = true; });
  }
  std::vector<int> roots;
  for (const int index : nodes) {
    for (const int id : graph.nodes[index].outputs) {
      if (id != kNoValue && wanted[id]) roots.push_back(id);
    }
  }
  std::ranges::sort(roots);
  return roots;
}

Graph subgraph(const Graph& graph, const std::vector<int>& nodes, const std::string& device) {
  return Extractor(graph, device).run(nodes);
}

}  // namespace tuneyard::graph
