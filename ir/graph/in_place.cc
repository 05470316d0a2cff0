#include "ir/graph/in_place.h"

#include <algorithm>
#include <map>

#include "support/numbers.h"

namespace tuneyard::graph {
namespace {

bool fills_a_view(const Node& node) {
  return node.op == "aten::slice_scatter" || node.op == "aten::select_scatter";
}

bool have_same_layout(const Value& a, const Value& b) {
  if (a.type != b.type || a.shape != b.shape || a.device != b.device) return false;
  const size_t rank = a.shape.size();
  const auto formula_at = [](const Value& value, size_t at) {
    return value.formulas.empty() ? kNoFormula : value.formulas[at];
  };
  for (size_t axis = 0; axis < rank; ++axis) {
    if (formula_at(a, axis) != formula_at(b, axis)) return false;
    if (a.shape[axis] == 1 && formula_at(a, axis) == kNoFormula) continue;
    if (a.strides[axis] != b.strides[axis] ||
        formula_at(a, rank + axis) != formula_at(b, rank + axis))
      return false;
  }
  return true;
}

}  // namespace

bool can_update_in_place(const Graph& graph, int index) {
  const Node& node = graph.nodes[index];
  if (!(fills_a_view(node) || node.op == "aten::index_copy" || node.op == "aten::index_put") ||
      node.outputs.size() != 1 || node.inputs().size() < 2)
    return false;
  const std::vector<int> inputs = node.inputs();
  const int to = inputs[0];
  const int from = node.outputs[0];
  if (fills_a_view(node) && graph.values[inputs[1]].type != graph.values[to].type) return false;
  const auto count_over = [&](const std::vector<int>& ids, int root) {
    return std::ranges::count_if(ids, [&](int id) { return graph.root_of(id) == root; });
  };
  const auto involves = [&](const Graph::Write& write) {
    return write.to == to || graph.root_of(write.from) == from;
  };
  const auto write = std::ranges::find_if(graph.writes, involves);
  return std::ranges::count_if(graph.writes, involves) == 1 && write->to == to &&
         write->from == from && count_over(inputs, to) == 1 &&
         count_over(graph.outputs, from) == 0 &&
         have_same_layout(graph.values[to], graph.values[from]);
}

std::optional<Value> filled_view(const Graph& graph, int index) {
  const Node& node = graph.nodes[index];
  if (!fills_a_view(node)) return std::nullopt;
  const Value& root = graph.values[node.arguments[0].integer];
  Value view{.type = root.type,
             .element_bytes = root.element_bytes,
             .shape = root.shape,
             .strides = root.strides};
  view.kind = Value::Kind::View;
  const int64_t rank = std::ssize(root.shape);
  const int64_t given = argument_of(node, "dim").integer;
  if (given < -rank || given >= rank) throw InputError("'{}' has no axis {}", node.id, given);
  const int64_t axis = (given + rank) % rank;
  const int64_t extent = root.shape[axis];
  const auto position = [&](std::string_view name, int64_t otherwise) {
    const Argument& argument = argument_of(node, name);
    if (argument.kind == Argument::Kind::None) return otherwise;
    return argument.integer < 0 ? argument.integer + extent : argument.integer;
  };
  if (node.op == "aten::select_scatter") {
    view.offset = position("index", 0) * root.strides[axis];
    view.shape.erase(view.shape.begin() + axis);
    view.strides.erase(view.strides.begin() + axis);
  } else {
    const int64_t begin = std::clamp<int64_t>(position("start", 0), 0, extent);
    const int64_t end = std::clamp(position("end", extent), begin, extent);
    const int64_t step = std::clamp<int64_t>(argument_of(node, "step").integer, 1, extent + 1);
    view.offset = begin * root.strides[axis];
    view.shape[axis] = ceil_div(end - begin, step);
    view.strides[axis] *= step;
  }
  check_layout(view, root);
  if (const Value& source = graph.values[node.arguments[1].integer]; source.shape != view.shape)
    throw InputError("'{}' cannot fill {} with {}", node.id, view.describe(), source.describe());
  return view;
}

Graph in_place_form(const Graph& graph, int index) {
  Graph form;
  Node& node = form.nodes.emplace_back(graph.nodes[index]);
  std::map<int, int> numbers;
  for (const int id : node.inputs()) numbers[graph.root_of(id)];
  for (auto& [root, number] : numbers) {
    form.inputs.push_back(number = count_of(form.values));
    form.values.push_back(graph.values[root]);
  }
  const auto add_view = [&](const Value& view, int root) {
    form.values.emplace_back(view).base = root;
    return count_of(form.values) - 1;
  };
  for_each_tensor(node.arguments, [&](Argument& tensor) {
    const Value& value = graph.values[tensor.integer];
    tensor.integer =
        value.base == kNoValue ? numbers[tensor.integer] : add_view(value, numbers[value.base]);
  });
  node.outputs = {kNoValue};
  node.op += "_";
  return form;
}

}  // namespace tuneyard::graph
