// What in a graph is the same at every call, and what can be folded or dropped.
#include <algorithm>
#include <set>

#include "ir/graph/passes.h"
#include "ir/graph/widening.h"

namespace tuneyard::graph {
namespace {

using Kind = Argument::Kind;

/// Random nodes stay, since later ones would otherwise draw other numbers.
void drop_unneeded_nodes(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const int id : graph.results) needed[id] = true;
  const auto is_needed = [&](int id) { return id != kNoValue && needed[id]; };
  std::vector<Node> kept;
  for (int index = count_of(graph.nodes) - 1; index >= 0; --index) {
    Node& node = graph.nodes[index];
    if (!node.is_random && !is_check(node)) {
      if (std::ranges::none_of(node.outputs, is_needed)) continue;
      for (int& id : node.outputs) id = is_needed(id) ? id : kNoValue;
    }
    for (const int id : node.inputs()) needed[graph.root_of(id)] = true;
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
}

int tensor_of(const Node& node, std::string_view name) {
  const Argument& argument = argument_of(node, name);
  return argument.kind == Kind::Tensor ? static_cast<int>(argument.integer) : kNoValue;
}

Argument tensor_argument(const char* name, int value) {
  return {.kind = Kind::Tensor, .name = name, .integer = value};
}

bool is_inference_batch_norm(const Node& node) {
  return (node.op == "aten::_native_batch_norm_legit_no_training" ||
          node.op == "aten::batch_norm" || node.op == "aten::native_batch_norm") &&
         argument_of(node, "training").integer == 0 && !node.is_random && !node.outputs.empty() &&
         node.outputs[0] != kNoValue && argument_of(node, "eps").kind == Kind::Real &&
         std::ranges::count(node.outputs, kNoValue) == count_of(node.outputs) - 1;
}

bool is_layer(const Node& node) {
  static const std::set<std::string_view> layers{
      "aten::linear", "aten::convolution",    "aten::conv1d",         "aten::conv2d",
      "aten::conv3d", "aten::conv1d.padding", "aten::conv2d.padding", "aten::conv3d.padding"};
  return layers.contains(node.op) && argument_of(node, "transposed").integer == 0 &&
         node.outputs.size() == 1 && !node.is_random && !argument_of(node, "bias").name.empty();
}

class Folder {
 public:
  explicit Folder(Graph& graph)
      : graph_(graph),
        constant_(constant_values(graph)),
        producers_(producers_of(graph)),
        uses_(graph.values.size()) {
    for (const Node& node : graph.nodes) {
      ids_.insert(node.id);
      for (const int id : node.inputs()) ++uses_[graph.root_of(id)];
    }
    for (const int id : graph.results) ++uses_[id];
  }

  /// A folded layer takes its norm's place, where all the norm's parameters are ready.
  void run() {
    std::vector<std::vector<Node>> places(graph_.nodes.size());
    for (int index = 0; index < count_of(places); ++index) {
      const Node& node = graph_.nodes[index];
      const int input = is_inference_batch_norm(node) ? tensor_of(node, "input") : kNoValue;
      const int before = input != kNoValue && uses_[input] == 1 ? producers_[input] : -1;
      if (before >= 0 && can_fold(places[before].back(), node)) {
        places[index] = fold(std::move(places[before].back()), node);
        places[before].pop_back();
      } else {
        places[index] = {node};
      }
    }
    graph_.nodes.clear();
    for (std::vector<Node>& place : places)
      std::ranges::move(place, std::back_inserter(graph_.nodes));
  }

 private:
  bool can_fold(const Node& layer, const Node& norm) const {
    const int weight = tensor_of(layer, "weight");
    if (!is_layer(layer) || weight == kNoValue || !constant_[weight]) return false;
    const Value& result = graph_.values[norm.outputs[0]];
    const Value& filters = graph_.values[weight];
    // With another rank, the norm's axis is not the layer's features. Scaled weights of 16 bits
    // would round too differently.
    if (result.shape.size() < 2 || result.shape.size() != filters.shape.size() ||
        result.shape[1] != filters.shape[0] || filters.type != result.type ||
        result.shape != graph_.values[layer.outputs[0]].shape ||
        (result.type != "float32" && result.type != "float64")) {
      return false;
    }
    const auto fits = [&](int id) {
      return id != kNoValue && constant_[id] && graph_.values[id].type == result.type &&
             graph_.values[id].shape == Shape{result.shape[1]};
    };
    const auto fits_if_given = [&](int id) { return id == kNoValue || fits(id); };
    return fits(tensor_of(norm, "running_mean")) && fits(tensor_of(norm, "running_var")) &&
           fits_if_given(tensor_of(norm, "weight")) && fits_if_given(tensor_of(norm, "bias")) &&
           fits_if_given(tensor_of(layer, "bias"));
  }

  int add_value(Value value) {
    graph_.values.push_back(std::move(value));
    constant_.push_back(true);
    return count_of(graph_.values) - 1;
  }

  /// Appends a node whose result is shaped like `self`, and returns that.
  int apply(const std::string& op, int self, Argument other = {}) {
    Node node{.op = "aten::" + op, .arguments = {tensor_argument("self", self)}};
    for (int number = count_of(added_); node.id.empty() || !ids_.insert(node.id).second; ++number)
      node.id = fmt::format("{}/folded_{}", prefix_, number);
    if (other.kind != Kind::None) node.arguments.push_back(std::move(other));
    if (op == "add.Tensor" || op == "sub.Tensor")
      node.arguments.push_back({.kind = Kind::Integer, .name = "alpha", .integer = 1});
    const Value& like = graph_.values[self];
    node.outputs = {add_value({.name = node.id,
                               .type = like.type,
                               .element_bytes = like.element_bytes,
                               .shape = like.shape,
                               .strides = like.base < 0 ? like.strides : dense_strides(like.shape),
                               .device = like.device})};
    added_.push_back(std::move(node));
    return added_.back().outputs[0];
  }

  int apply_if_given(const std::string& op, int self, int other) {
    return other == kNoValue ? self : apply(op, self, tensor_argument("other", other));
  }

  std::vector<Node> fold(Node layer, const Node& norm) {
    prefix_ = norm.id;
    const Argument eps{.kind = Kind::Real, .name = "other", .real = argument_of(norm, "eps").real};
    int scale = apply("rsqrt", apply("add.Tensor", tensor_of(norm, "running_var"), eps));
    scale = apply_if_given("mul.Tensor", scale, tensor_of(norm, "weight"));

    Value column = graph_.values[scale];
    column.kind = Value::Kind::View;
    column.base = scale;
    column.shape.resize(graph_.values[norm.outputs[0]].shape.size(), 1);
    column.strides = dense_strides(column.shape);
    const int weight = apply("mul.Tensor", tensor_of(layer, "weight"),
                             tensor_argument("other", add_value(std::move(column))));

    int bias = apply("neg", tensor_of(norm, "running_mean"));
    bias = apply_if_given("add.Tensor", bias, tensor_of(layer, "bias"));
    bias = apply("mul.Tensor", bias, tensor_argument("other", scale));
    bias = apply_if_given("add.Tensor", bias, tensor_of(norm, "bias"));

    for (Argument& argument : layer.arguments) {
      if (argument.name == "weight") argument = tensor_argument("weight", weight);
      if (argument.name == "bias") argument = tensor_argument("bias", bias);
    }
    layer.outputs = {norm.outputs[0]};
    added_.push_back(std::move(layer));
    return std::exchange(added_, {});
  }

  Graph& graph_;
  std::vector<bool> constant_;
  std::vector<int> producers_;
  std::vector<int> uses_;  // By root.
  std::set<std::string> ids_;
  std::string prefix_;       // Of the ids of the nodes that are being added.
  std::vector<Node> added_;  // For the norm that is being folded.
};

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
  const std::vector<int> readers = widening_readers(graph);
  for (int index = 0; index < count_of(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    bool constant =
        !node.is_random && !is_check(node) && !varies(graph, node) && readers[index] < 0;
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

bool is_check(const Node& node) {
  return !node.is_random && std::ranges::count(node.outputs, kNoValue) == count_of(node.outputs);
}

Graph without_checks(Graph graph) {
  for (Node& node : graph.nodes) {
    if (!is_check(node) || node.inputs().empty()) continue;
    Argument read{.kind = Kind::List, .name = "self"};
    for (const int id : node.inputs()) read.items.push_back(tensor_argument("", id));
    // It takes tensors of any types, and on a GPU it has a launch to time, as a check has.
    node = {.id = node.id, .op = "aten::_foreach_zero", .arguments = {std::move(read)}};
  }
  return graph;
}

Graph simplify(Graph graph) {
  drop_unneeded_nodes(graph);
  unshare_widenings(graph);
  drop_unneeded_nodes(graph);
  Folder(graph).run();
  return graph;
}

std::vector<bool> constant_nodes(const Graph& graph) { return find_constants(graph).nodes; }
std::vector<bool> constant_values(const Graph& graph) { return find_constants(graph).values; }

}  // namespace tuneyard::graph
