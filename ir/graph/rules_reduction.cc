// Reductions along axes, and the norms and softmaxes that are made of them.
#include <algorithm>
#include <cfloat>

#include "ir/graph/rules.h"

namespace tuneyard::graph {
namespace {

/// PyTorch adds in a tree. Beyond this many terms, a running float32 sum strays too far from that.
constexpr int64_t kMostFloat32Terms = 1 << 14;

/// A tensor's axes, parted into those that stay and those that are reduced.
struct Rows {
  Domain kept;  // With an extent of 1 for the others, so that what is written over it broadcasts.
  Domain reduced;
  Subscripts at;
  int64_t length = 1;
};

Rows rows_of(const Shape& shape, const Shape& layout, const std::vector<bool>& is_reduced) {
  Shape kept = shape;
  Shape reduced = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) (is_reduced[axis] ? kept : reduced)[axis] = 1;
  Rows rows{Domain::over(kept, layout), Domain::over(reduced, layout, 'r'), {}, product(reduced)};
  rows.at = rows.kept.at;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (is_reduced[axis]) rows.at[axis] = rows.reduced.at[axis];
  }
  return rows;
}

/// All of them if `axes` is empty.
std::vector<bool> marked(NodeBuilder& node, const Shape& axes, int rank) {
  std::vector<bool> is_reduced(rank, axes.empty());
  for (const int64_t number : axes) {
    const int axis = node.axis(number, std::max(rank, 1));
    if (rank > 0) is_reduced[axis] = true;
  }
  return is_reduced;
}

TensorRef sum_of(NodeBuilder& node, const Rows& rows, const Term& term) {
  const bool widens = node.work == ScalarType::Float32 && rows.length > kMostFloat32Terms;
  return node.kernel.add(rows.kept, widens ? cast(term, ScalarType::Float64) : term, Op::Add,
                         rows.reduced);
}

/// Its value at `rows.kept.at`.
Term mean_of(NodeBuilder& node, const Rows& rows, const Term& term) {
  return sum_of(node, rows, term).at(rows.kept.at) / extent(rows.length);
}

/// A reduction of "self" along "dim".
struct Reduced {
  Rows rows;
  Term term;
  Subscripts at;  // Of a tensor over `rows.kept`, for the result's element.
};

Reduced reduced_by(NodeBuilder& node) {
  const TensorRef input = node.tensor("self");
  const std::vector<bool> is_reduced = marked(node, node.integers("dim"), count_of(input.shape));
  Reduced found{rows_of(input.shape, node.value("self").strides, is_reduced)};
  found.term = node.element(input, found.rows.at);
  Shape shape;
  for (size_t axis = 0; axis < is_reduced.size(); ++axis) {
    if (!is_reduced[axis] || node.flag("keepdim")) shape.push_back(found.rows.kept.shape[axis]);
    found.at.push_back(
        is_reduced[axis] || count_of(shape) > node.rank ? 0 : node.domain.at[shape.size() - 1]);
  }
  node.require_shapes(shape == node.result.shape);
  return found;
}

Term lower_fold(NodeBuilder& node, Op op) {
  const auto [rows, term, at] = reduced_by(node);
  return node.kernel.add(rows.kept, term, op, rows.reduced).at(at);
}

Term lower_sum(NodeBuilder& node, bool averages) {
  node.require_type(averages ? is_float(node.type) : node.type != ScalarType::Bool);
  const auto [rows, term, at] = reduced_by(node);
  const Term sum = sum_of(node, rows, term).at(at);
  return averages ? sum / extent(rows.length) : sum;
}

Term lower_truth(NodeBuilder& node, Op op) {
  // To these, unlike the others, an empty list means no axis.
  node.require(!node.has("dim") || !node.integers("dim").empty(), "it reduces no axis");
  const auto [rows, term, at] = reduced_by(node);
  return node.kernel.add(rows.kept, cast(term, ScalarType::Bool), op, rows.reduced).at(at);
}

Term variance_of(NodeBuilder& node) {
  node.require_type(is_float(node.type));
  const auto [rows, term, at] = reduced_by(node);
  const double usual = !node.has("unbiased") || node.flag("unbiased") ? 1 : 0;
  const double correction = node.has("correction") ? node.number("correction") : usual;
  node.require(real(rows.length) > correction, "it has too few elements");
  const Term deviation = term - node.temporary(rows.kept, mean_of(node, rows, term)).at(rows.at);
  const TensorRef squares = sum_of(node, rows, deviation * deviation);
  return squares.at(at) / (extent(rows.length) - node.literal(correction, node.work));
}

TensorRef input_like_result(NodeBuilder& node, std::string_view name) {
  TensorRef input = node.tensor(name);
  node.require(is_float(node.type) && input.shape == node.result.shape,
               "it is not shaped as its result");
  return input;
}

enum class Softmax : uint8_t { Plain, Logarithmic, ZeroIfMasked };

Term lower_softmax(NodeBuilder& node, Softmax kind) {
  const TensorRef input = input_like_result(node, "self");
  const std::vector<bool> is_reduced = marked(node, node.integers("dim", 1), node.rank);
  const Rows rows = rows_of(node.result.shape, node.result.strides, is_reduced);
  const Subscripts& at = node.domain.at;
  const TensorRef top =
      node.kernel.add(rows.kept, node.element(input, rows.at), Op::Max, rows.reduced);
  const auto below_top = [&](const Subscripts& where) {
    return node.element(input, where) -
           (kind == Softmax::ZeroIfMasked ? finite_top(node, top.at(where)) : top.at(where));
  };
  if (kind == Softmax::Logarithmic) {
    const TensorRef total = sum_of(node, rows, call("exp", {below_top(rows.at)}));
    const TensorRef logarithm = node.temporary(rows.kept, call("log", {total.at(rows.kept.at)}));
    return bracketed(below_top(at)) - logarithm.at(at);
  }
  const TensorRef weights = node.temporary(node.domain, call("exp", {below_top(at)}));
  const Term total = converted(sum_of(node, rows, weights.at(rows.at)).at(at), node.work);
  return weights.at(at) / (kind == Softmax::Plain ? total : max(total, 1));
}

/// `input` normalised by the statistics of `rows`, which the result reads at `row`. The weight and
/// the bias have the shape `parameters`, and are read at `parameter`.
Term normalised(NodeBuilder& node, const TensorRef& input, const Rows& rows, const Subscripts& row,
                const Shape& parameters, const Subscripts& parameter, bool centres) {
  node.require(node.has("eps") || node.type == node.work, "its default eps depends on the version");
  const double usual_eps = node.type == ScalarType::Float64 ? DBL_EPSILON : FLT_EPSILON;
  const Term eps = node.literal(node.has("eps") ? node.number("eps") : usual_eps, node.work);
  Term term = node.element(input, rows.at);
  Term value = node.element(input, node.domain.at);
  if (centres) {
    const TensorRef mean = node.temporary(rows.kept, mean_of(node, rows, term));
    term = term - mean.at(rows.kept.at);
    value = value - mean.at(row);
  }
  const Term variance = mean_of(node, rows, term * term);
  value = value * node.temporary(rows.kept, call("rsqrt", {variance + eps})).at(row);
  for (const auto& [name, op] : {std::pair("weight", Op::Multiply), std::pair("bias", Op::Add)}) {
    if (!node.has(name)) continue;
    const TensorRef tensor = node.tensor(name);
    node.require_shapes(tensor.shape == parameters);
    value = operation(op, {value, converted(tensor.at(parameter), node.work)});
  }
  return value;
}

Term lower_layer_norm(NodeBuilder& node, bool centres) {
  const TensorRef input = input_like_result(node, "input");
  const Shape inner = node.integers("normalized_shape");
  if (!node.require_broadcast(inner, input.shape)) return {};
  std::vector<bool> is_reduced(input.shape.size() - inner.size());
  is_reduced.resize(input.shape.size(), true);
  const Rows rows = rows_of(input.shape, node.result.strides, is_reduced);
  return normalised(node, input, rows, node.domain.at, inner, node.domain.at, centres);
}

Term lower_group_norm(NodeBuilder& node) {
  const TensorRef input = input_like_result(node, "input");
  const int64_t groups = node.integer(node.has("group") ? "group" : "num_groups");
  const bool is_even = input.shape.size() >= 2 && groups > 0 && input.shape[1] % groups == 0;
  if (!node.require(is_even, "its groups are uneven")) return {};
  const int64_t members = input.shape[1] / groups;
  Shape inner = input.shape;
  inner[0] = 1;
  inner[1] = members;
  Rows rows{Domain::dense({input.shape[0], groups}),
            Domain::over(inner, node.value("input").strides, 'r')};
  rows.length = product(inner);
  rows.at = rows.reduced.at;
  rows.at[0] = rows.kept.at[0];
  rows.at[1] = combined(members, rows.kept.at[1], rows.at[1]);
  const Term& channel = node.domain.at[1];
  const Subscripts row{node.domain.at[0], members == 1 ? channel : bracketed(channel / members)};
  return normalised(node, input, rows, row, {input.shape[1]}, {channel}, true);
}

}  // namespace

Term finite_top(NodeBuilder& node, const Term& top) {
  return max(top, node.literal(node.work == ScalarType::Float64 ? -DBL_MAX : -FLT_MAX, node.work));
}

void add_reduction_rules(Rules& rules) {
  using enum Softmax;
  const auto add = [&](std::string_view operators, const RuleFunction& element) {
    add_rule(rules, operators, Family::Reduction, element);
  };
  add("sum sum.dim_IntList", [](NodeBuilder& n) { return lower_sum(n, false); });
  add("mean mean.dim", [](NodeBuilder& n) { return lower_sum(n, true); });
  add("prod prod.dim_int", [](NodeBuilder& n) { return lower_fold(n, Op::Multiply); });
  add("amax max max.dim", [](NodeBuilder& n) { return lower_fold(n, Op::Max); });
  add("amin min min.dim", [](NodeBuilder& n) { return lower_fold(n, Op::Min); });
  add("any any.dim any.dims", [](NodeBuilder& n) { return lower_truth(n, Op::Max); });
  add("all all.dim all.dims", [](NodeBuilder& n) { return lower_truth(n, Op::Min); });
  add("var var.dim var.correction", [](NodeBuilder& n) { return bracketed(variance_of(n)); });
  add("std std.dim std.correction", [](NodeBuilder& n) { return call("sqrt", {variance_of(n)}); });
  add("softmax.int _softmax", [](NodeBuilder& n) { return lower_softmax(n, Plain); });
  add("_safe_softmax", [](NodeBuilder& n) { return lower_softmax(n, ZeroIfMasked); });
  add("log_softmax.int _log_softmax", [](NodeBuilder& n) { return lower_softmax(n, Logarithmic); });
  add("layer_norm native_layer_norm", [](NodeBuilder& n) { return lower_layer_norm(n, true); });
  add("rms_norm", [](NodeBuilder& n) { return lower_layer_norm(n, false); });
  add("group_norm native_group_norm", lower_group_norm);
}

}  // namespace tuneyard::graph
