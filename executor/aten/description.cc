#include "executor/aten/description.h"

#include "support/error.h"
#include "support/numbers.h"

namespace tuneyard::aten {

static_assert(static_cast<int>(bridge::Argument::Kind::List) ==
              static_cast<int>(graph::Argument::Kind::List));

Description::Description(const graph::Graph& graph, const std::vector<int>& nodes,
                         const std::vector<int>& inputs, const std::vector<int>& outputs)
    : graph_(graph) {
  program_.inputs = add_all(inputs);
  nodes_.reserve(nodes.size());
  for (const int number : nodes) {
    const graph::Node& node = graph.nodes[number];
    nodes_.push_back(
        {node.id.c_str(), node.op.c_str(), describe(node.arguments), add_all(node.outputs)});
  }
  std::vector<int>& wanted = lists_.emplace_back(outputs);
  for (int& output : wanted) output = number_of(output);
  program_.outputs = items_of(wanted);
  program_.values = items_of(values_);
  program_.nodes = items_of(nodes_);
}

int Description::add(int value) {
  if (value == graph::kNoValue) return value;
  if (const auto known = numbers_.find(value); known != numbers_.end()) return known->second;
  const graph::Value& source = graph_.values[value];
  const int base = source.base < 0 ? graph::kNoValue : number_of(source.base);
  values_.push_back(
      {source.type.c_str(), items_of(source.shape), items_of(source.strides), base, source.offset});
  return numbers_[value] = count_of(values_) - 1;
}

bridge::Items<int> Description::add_all(const std::vector<int>& values) {
  std::vector<int>& numbers = lists_.emplace_back(values);
  for (int& number : numbers) number = add(number);
  return items_of(numbers);
}

int Description::number_of(int value) {
  invariant(numbers_.contains(graph_.root_of(value)),
            "a sequence uses a value that it neither takes nor has computed");
  return add(value);
}

bridge::Items<bridge::Argument> Description::describe(
    const std::vector<graph::Argument>& arguments) {
  std::vector<bridge::Argument>& described = arguments_.emplace_back();
  described.reserve(arguments.size());
  for (const graph::Argument& argument : arguments) {
    const bool is_value = argument.kind == graph::Argument::Kind::Tensor;
    described.push_back(
        {static_cast<bridge::Argument::Kind>(argument.kind), argument.name.c_str(),
         is_value ? number_of(static_cast<int>(argument.integer)) : argument.integer, argument.real,
         argument.text.c_str(), describe(argument.items)});
  }
  return items_of(described);
}

}  // namespace tuneyard::aten
