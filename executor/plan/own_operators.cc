#include "executor/plan/own_operators.h"

#include "ir/graph/lowering.h"
#include "ir/graph/passes.h"
#include "support/clock.h"
#include "support/statistics.h"

namespace tuneyard::plan {
namespace {

using GraphArgument = graph::Argument;

/// For a constant of a graph that has no constant weights to copy it from.
void make_ones(graph::Node& node, const graph::Value& like) {
  GraphArgument size{.kind = GraphArgument::Kind::List, .name = "size"};
  for (const int64_t extent : like.shape)
    size.items.push_back({.kind = GraphArgument::Kind::Integer, .integer = extent});
  node.op = "aten::ones";
  node.arguments = {std::move(size)};
}

void make_copy(graph::Graph& graph, graph::Node& node, bool is_constant) {
  using Kind = graph::Value::Kind;
  GraphArgument list{.kind = GraphArgument::Kind::List};
  const auto add = [&](graph::Value value) {
    list.items.push_back({.kind = GraphArgument::Kind::Tensor, .integer = count_of(graph.values)});
    graph.values.push_back(std::move(value));
  };
  std::erase(node.outputs, graph::kNoValue);
  for (const int root : node.outputs) {
    (is_constant ? graph.weights : graph.inputs).push_back(count_of(graph.values));
    add(graph.values[root]);
    graph.values.back().kind = is_constant ? Kind::Weight : Kind::Input;
  }
  for (const int id : node.inputs()) {
    const graph::Value& value = graph.values[id];
    add({Kind::View, value.name, value.type, value.element_bytes, {0}, {1}, graph.root_of(id)});
    node.outputs.push_back(graph::kNoValue);
  }
  node.op = "aten::_foreach_copy";
  node.arguments = {list, list};
}

}  // namespace

bool is_own_operator(const graph::Graph& graph, int node) {
  return !graph.nodes[node].op.starts_with("aten::") && !graph::can_lower(graph, node);
}

graph::Graph with_stand_ins(graph::Graph graph) {
  const std::vector<bool> is_constant = graph::constant_nodes(graph);
  for (int index = 0; index < count_of(graph.nodes); ++index) {
    if (!is_own_operator(graph, index)) continue;
    graph::Node& node = graph.nodes[index];
    if (graph::is_check(node) && node.inputs().empty()) {
      make_ones(node, {});
    } else if (!is_constant[index] || graph.has_frozen_weights) {
      make_copy(graph, node, is_constant[index]);
    } else if (node.outputs.size() == 1) {
      make_ones(node, graph.values[node.outputs[0]]);
    }
  }
  return graph;
}

std::vector<Memory> StepTimer::run(const aten::Sequence& sequence,
                                   const std::vector<std::byte*>& inputs) {
  constexpr size_t kSamplesOnHost = 15;
  std::unique_lock lock(mutex_);
  const bool has_enough = samples_.size() >= (runtime_.gpu() ? 1 : kSamplesOnHost);
  lock.unlock();
  if (has_enough) return sequence.run(inputs);
  void* stream = runtime_.current_stream();
  if (runtime_.is_capturing(stream)) return sequence.run(inputs);
  runtime_.synchronize(stream);
  const double start = monotonic_seconds();
  std::vector<Memory> outputs = sequence.run(inputs);
  runtime_.synchronize(stream);
  const double seconds = monotonic_seconds() - start;
  lock.lock();
  samples_.push_back(seconds);
  return outputs;
}

std::optional<double> StepTimer::seconds() const {
  const std::lock_guard lock(mutex_);
  return samples_.empty() ? std::nullopt : std::optional(median(samples_));
}

}  // namespace tuneyard::plan
