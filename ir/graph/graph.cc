#include "ir/graph/graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/graph/arguments.h"
#include "support/text.h"

namespace tuneyard::graph {

std::optional<ScalarType> Value::scalar_type() const {
  const auto found = scalar_type_named(type);
  return found && name_of(*found) == type ? found : std::nullopt;
}

int64_t Value::bytes() const {
  if (product(shape) == 0) return 0;
  Wide last = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) last += Wide{shape[axis] - 1} * strides[axis];
  return static_cast<int64_t>(std::min<Wide>((last + 1) * element_bytes, INT64_MAX));
}

std::string Value::describe() const { return fmt::format("{}({})", type, join(shape, ",")); }

std::vector<int> Node::inputs() const {
  std::vector<int> values;
  for_each_tensor(arguments, [&](const Argument& tensor) {
    values.push_back(static_cast<int>(tensor.integer));
  });
  return values;
}

const Argument& argument_of(const Node& node, std::string_view name) {
  static const Argument none;
  const auto found = std::ranges::find(node.arguments, name, &Argument::name);
  return found == node.arguments.end() ? none : *found;
}

std::vector<int> producers_of(const Graph& graph) {
  std::vector<int> producers(graph.values.size(), -1);
  for (int node = 0; node < count_of(graph.nodes); ++node) {
    for (const int output : graph.nodes[node].outputs) {
      if (output != kNoValue) producers[output] = node;
    }
  }
  return producers;
}

}  // namespace tuneyard::graph
