// Operators that only move elements.
#include <algorithm>

#include "ir/graph/rules.h"

namespace tuneyard::graph {
namespace {

constexpr size_t kMostPieces = 64;

template <typename List>
List without(List list, int position) {
  list.erase(list.begin() + position);
  return list;
}

Term concatenated(NodeBuilder& node, bool stacks) {
  const std::vector<Argument>& pieces = node.argument("tensors").items;
  const int axis = node.axis(node.integer("dim"), node.rank);
  if (!node.require(pieces.size() <= kMostPieces, "it has too many pieces")) return {};
  const Term& index = node.domain.at[axis];
  std::vector<Term> elements;
  Shape starts{0};
  for (const Argument& piece : pieces) {
    if (!node.require(piece.kind == Argument::Kind::Tensor, "a tensor is missing")) return {};
    if (product(node.kernel.graph().values[piece.integer].shape) == 0) continue;
    const TensorRef tensor = node.kernel.read(piece.integer);
    if (!node.require_ranks(count_of(tensor.shape) == node.rank - int{stacks})) return {};
    node.require_shapes((stacks ? tensor.shape : without(tensor.shape, axis)) ==
                        without(node.result.shape, axis));
    Subscripts at = node.domain.at;
    at[axis] = shifted(index, -starts.back());
    elements.push_back(node.element(tensor, stacks ? without(at, axis) : at));
    starts.push_back(starts.back() + (stacks ? 1 : tensor.shape[axis]));
  }
  if (!node.require_shapes(starts.back() == node.result.shape[axis])) return {};
  Term value = elements.back();
  for (size_t i = elements.size() - 1; i > 0; --i)
    value = select(index < starts[i], elements[i - 1], value);
  return value;
}

Term lower_slice_scatter(NodeBuilder& node) {
  const int axis = node.axis(node.integer("dim"), node.rank);
  if (node.is_refused()) return {};
  const int64_t length = node.result.shape[axis];
  const auto bound = [&](std::string_view name, int64_t usual) {
    const int64_t given = node.has(name) ? node.integer(name) : usual;
    return std::clamp<int64_t>(given < 0 ? given + length : given, 0, length);
  };
  const int64_t start = bound("start", 0);
  const int64_t end = bound("end", length);
  const int64_t step = node.integers("step", 1)[0];
  if (!node.require(step > 0 && start < end, "its slice is empty")) return {};
  const TensorRef source = node.tensor("src");
  Shape shape = node.result.shape;
  shape[axis] = ceil_div(end - start, step);
  node.require_shapes(source.shape == shape);
  Subscripts at = node.domain.at;
  Term inside = at[axis] >= start && at[axis] < end;
  at[axis] = shifted(at[axis], -start);
  if (step > 1) {
    inside = inside && equal(at[axis] % step, 0);
    at[axis] = bracketed(at[axis] / step);
  }
  return select(inside, node.element(source, at), node.operand("self"));
}

Term lower_select_scatter(NodeBuilder& node) {
  const int axis = node.axis(node.integer("dim"), node.rank);
  if (node.is_refused()) return {};
  const int index = node.axis(node.integer("index"), static_cast<int>(node.result.shape[axis]));
  const TensorRef source = node.tensor("src");
  node.require_shapes(source.shape == without(node.result.shape, axis));
  const Subscripts& at = node.domain.at;
  return select(equal(at[axis], index), node.element(source, without(at, axis)),
                node.operand("self"));
}

Term lower_padding(NodeBuilder& node) {
  node.require(!node.has("mode") || node.argument("mode").text == "constant", "it is not constant");
  const TensorRef input = node.tensor("self");
  const Shape pad = node.integers("pad");
  const bool has_pairs = pad.size() % 2 == 0 && count_of(pad) <= 2 * node.rank;
  if (!node.require_ranks(count_of(input.shape) == node.rank && has_pairs)) return {};
  Subscripts at = node.domain.at;
  Shape shape = input.shape;
  Term inside = cast(1, ScalarType::Bool);
  for (int i = 0, axis = node.rank - 1; i < count_of(pad); i += 2, --axis) {
    if (pad[i] > 0) inside = inside && at[axis] >= pad[i];
    if (pad[i + 1] > 0) inside = inside && at[axis] < pad[i] + shape[axis];
    at[axis] = shifted(at[axis], -pad[i]);
    shape[axis] += pad[i] + pad[i + 1];
  }
  node.require_shapes(node.result.shape == shape);
  return select(inside, node.element(input, at),
                node.has("value") ? node.operand("value") : node.literal(0, node.work));
}

/// Matches runs of axes with equal products, so that only axes that are merged need a division.
Term lower_reshape(NodeBuilder& node) {
  const TensorRef input = node.tensor("self");
  const Shape& shape = node.result.shape;
  if (!node.require_shapes(product(input.shape) == product(shape))) return {};
  Subscripts at(input.shape.size());
  for (int from = 0, to = 0; from < count_of(at);) {
    const int first = from;
    int64_t wanted = input.shape[from++];
    Term position = 0;
    for (int64_t covered = 1; covered != wanted;) {
      if (covered > wanted) {
        wanted *= input.shape[from++];
      } else {
        position = combined(shape[to], position, node.domain.at[to]);
        covered *= shape[to++];
      }
    }
    for (int axis = first; axis < from; ++axis) {
      wanted /= input.shape[axis];
      at[axis] = wanted == 1 ? position : bracketed(position / wanted);
      if (axis > first) at[axis] = bracketed(at[axis] % input.shape[axis]);
    }
  }
  return node.element(input, at);
}

Term lower_flip(NodeBuilder& node) {
  const TensorRef input = node.tensor("self");
  node.require_broadcast(input.shape, node.result.shape);
  Subscripts at = node.domain.at;
  for (const int64_t number : node.integers("dims")) {
    const int axis = node.axis(number, node.rank);
    if (node.is_refused()) return {};
    at[axis] = bracketed(extent(node.result.shape[axis]) - 1 - node.domain.at[axis]);
  }
  return node.element(input, at);
}

/// The axes of `indices` take the place of `table`'s `axis`.
Term lookup(NodeBuilder& node, const TensorRef& table, int axis, const TensorRef& indices) {
  if (node.is_refused()) return {};
  // A tensor leaves out an axis of extent 1, and the check of its subscript with it.
  node.require(table.shape[axis] > 1, "its table has one row");
  node.require(indices.type == ScalarType::Int64 || indices.type == ScalarType::Int32,
               "its indices are not integers");
  Shape shape = without(table.shape, axis);
  shape.insert(shape.begin() + axis, indices.shape.begin(), indices.shape.end());
  if (!node.require_shapes(node.result.shape == shape)) return {};
  node.kernel.limit_values(indices, table.shape[axis]);
  Subscripts at = node.domain.at;
  const auto first = at.begin() + axis;
  const auto last = first + count_of(indices.shape);
  const Term row = indices.at({first, last});
  at.insert(at.erase(first, last), row);
  return node.element(table, at);
}

Term lower_embedding(NodeBuilder& node) {
  const TensorRef table = node.tensor("weight");
  node.require(table.shape.size() == 2, "its table is not a matrix");
  return lookup(node, table, 0, node.tensor("indices"));
}

Term lower_index_select(NodeBuilder& node) {
  const TensorRef table = node.tensor("self");
  TensorRef indices = node.tensor("index");
  if (indices.shape.empty()) indices.shape = {1};
  return lookup(node, table, node.axis(node.integer("dim"), count_of(table.shape)), indices);
}

}  // namespace

void add_movement_rules(Rules& rules) {
  using enum Family;
  add_rule(rules, "cat concat", Movement, [](NodeBuilder& n) { return concatenated(n, false); });
  add_rule(rules, "stack", Movement, [](NodeBuilder& n) { return concatenated(n, true); });
  add_rule(rules, "slice_scatter", Movement, lower_slice_scatter);
  add_rule(rules, "select_scatter", Movement, lower_select_scatter);
  add_rule(rules, "constant_pad_nd pad", Movement, lower_padding);
  add_rule(rules, "view_copy _reshape_copy", Movement, lower_reshape);
  add_rule(rules, "flip", Movement, lower_flip);
  add_rule(rules, "embedding", Gather, lower_embedding);
  add_rule(rules, "index_select", Gather, lower_index_select);
}

}  // namespace tuneyard::graph
