// Finds the widenings of a graph.
#include "ir/graph/widening.h"

#include <algorithm>
#include <set>

#include "ir/graph/rules.h"

namespace tuneyard::graph {
namespace {

/// A longer chain is too much work for each element of a product.
constexpr size_t kLongestWidening = 16;

bool is_cheap(const Node& node) {
  static const std::set<std::string_view> names{"_to_copy",   "clone",
                                                "stack",      "add",
                                                "sub",        "mul",
                                                "div",        "floor_divide",
                                                "remainder",  "bitwise_and",
                                                "__and__",    "bitwise_right_shift",
                                                "__rshift__", "bitwise_left_shift",
                                                "__lshift__"};
  std::string_view name = node.op;
  if (!rule_for(node) || node.outputs.size() != 1) return false;
  name.remove_prefix(name.find("::") + 2);
  return names.contains(name.substr(0, name.find('.')));
}

/// The arguments of `node` that a widening may give. A layer's `input` is no weight.
std::vector<int> operands_to_widen(const Graph& graph, const Node& node) {
  const Rule* rule = rule_for(node);
  if (!rule || (rule->family != Family::Contraction && rule->family != Family::Gather)) return {};
  std::vector<int> operands;
  for (const Argument& argument : node.arguments) {
    if (argument.kind != Argument::Kind::Tensor || argument.name == "input") continue;
    const Value& value = graph.values[argument.integer];
    // A lookup's subscript is checked against the stored tensor, so it must pick among its rows.
    const bool is_whole = value.bytes() == graph.values[graph.root_of(argument.integer)].bytes();
    const bool is_table =
        node.op == "aten::embedding" && value.strides == dense_strides(value.shape);
    if (is_float(value.scalar_type().value_or(ScalarType::Bool)) &&
        (rule->family == Family::Contraction || (is_table && is_whole)))
      operands.push_back(static_cast<int>(argument.integer));
  }
  return operands;
}

/// The cheap nodes that `operand` comes from, ascending, if they widen a stored tensor. With
/// `uses`, which is by root, it leaves out those that are read elsewhere too.
std::vector<int> widening_of(const Graph& graph, const std::vector<int>& producers, int operand,
                             const std::vector<int>* uses) {
  std::vector<int> chain;
  std::map<std::pair<int, int>, int, std::greater<>> reads;  // By producer and root.
  const auto note_read = [&](int value) {
    ++reads[{producers[graph.root_of(value)], graph.root_of(value)}];
  };
  const Value* largest = nullptr;
  for (note_read(operand); !reads.empty() && chain.size() <= kLongestWidening;) {
    const auto [node, root] = reads.begin()->first;
    const int count = reads.extract(reads.begin()).mapped();
    if (node >= 0 && is_cheap(graph.nodes[node]) && (!uses || (*uses)[root] == count)) {
      chain.insert(chain.begin(), node);
      std::ranges::for_each(graph.nodes[node].inputs(), note_read);
    } else if (!largest || product(graph.values[root].shape) > product(largest->shape)) {
      largest = &graph.values[root];
    }
  }
  const bool widens = reads.empty() && largest && largest->kind != Value::Kind::Computed &&
                      largest->element_bytes < graph.values[operand].element_bytes;
  return widens ? chain : std::vector<int>();
}

std::vector<int> uses_of(const Graph& graph) {
  std::vector<int> uses(graph.values.size());
  for (const int root : graph.results) ++uses[root];
  for (const Node& node : graph.nodes)
    for_each_tensor(node.arguments, [&](const auto& each) { ++uses[graph.root_of(each.integer)]; });
  return uses;
}

}  // namespace

std::vector<int> widening_readers(const Graph& graph) {
  const std::vector<int> producers = producers_of(graph);
  const std::vector<int> uses = uses_of(graph);
  std::vector<int> readers(graph.nodes.size(), -1);
  for (int index = 0; index < count_of(readers); ++index) {
    for (const int operand : operands_to_widen(graph, graph.nodes[index])) {
      for (const int node : widening_of(graph, producers, operand, &uses)) readers[node] = index;
    }
  }
  return readers;
}

void unshare_widenings(Graph& graph) {
  const std::vector<int> producers = producers_of(graph);
  const std::vector<int> uses = uses_of(graph);
  std::set<std::string> ids;
  for (const Node& node : graph.nodes) ids.insert(node.id);
  std::vector<Node> nodes;
  for (Node reader : graph.nodes) {
    for (const int operand : operands_to_widen(graph, reader)) {
      const std::vector<int> chain = widening_of(graph, producers, operand, nullptr);
      if (chain == widening_of(graph, producers, operand, &uses)) continue;
      std::map<int, int> copies;  // By root.
      const auto add_value = [&](Value value) {
        graph.values.push_back(std::move(value));
        return count_of(graph.values) - 1;
      };
      const auto redirect = [&](Argument& tensor) {
        const auto copy = copies.find(graph.root_of(tensor.integer));
        if (copy == copies.end()) return;
        Value view = graph.values[tensor.integer];
        const bool is_root = std::exchange(view.base, copy->second) == kNoValue;
        tensor.integer = is_root ? copy->second : add_value(std::move(view));
      };
      for (const int index : chain) {
        Node& copy = nodes.emplace_back(graph.nodes[index]);
        for (int number = 2; !ids.insert(copy.id).second; ++number)
          copy.id = fmt::format("{}#{}", graph.nodes[index].id, number);
        for_each_tensor(copy.arguments, redirect);
        const int root = copy.outputs[0];
        copy.outputs[0] = copies[root] = add_value(graph.values[root]);
      }
      for_each_tensor(reader.arguments, [&](Argument& tensor) {
        if (tensor.integer == operand) redirect(tensor);
      });
    }
    nodes.push_back(std::move(reader));
  }
  graph.nodes = std::move(nodes);
}

}  // namespace tuneyard::graph
