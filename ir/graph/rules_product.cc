// Matrix products and attention.
#include <algorithm>
#include <cmath>

#include "ir/graph/rules.h"

namespace tuneyard::graph {
namespace {

/// The first `count` of `list`, and then `more`.
template <typename List>
List first_and(const List& list, int count, const List& more = {}) {
  List joined(list.begin(), list.begin() + count);
  joined.insert(joined.end(), more.begin(), more.end());
  return joined;
}

/// That all but the last two axes of `matrices` broadcast to the result's first `batches`.
void require_batches(NodeBuilder& node, const Shape& matrices, int batches) {
  node.require_broadcast(first_and(matrices, std::max(count_of(matrices) - 2, 0)),
                         first_and(node.result.shape, batches));
}

bool require_like_result(NodeBuilder& node, const TensorRef& operand) {
  return node.require(is_float(node.type) && operand.type == node.type && !operand.shape.empty(),
                      "its operands are not floats of one type");
}

/// The element of `left @ right`, by the rules of `torch.matmul`.
Term product_of(NodeBuilder& node, const TensorRef& left, const TensorRef& right) {
  if (!require_like_result(node, left) || !require_like_result(node, right)) return {};
  const bool has_rows = left.shape.size() > 1;
  const bool has_columns = right.shape.size() > 1;
  const int batches = node.rank - int{has_rows} - int{has_columns};
  const Shape& shape = node.result.shape;
  const int64_t depth = left.shape.back();
  const bool agree = batches >= 0 && depth == right.shape.end()[has_columns ? -2 : -1] &&
                     (!has_rows || left.shape.end()[-2] == shape[batches]) &&
                     (!has_columns || right.shape.back() == shape.back());
  if (!node.require_shapes(agree)) return {};
  require_batches(node, left.shape, batches);
  require_batches(node, right.shape, batches);

  node.domain = node.kernel.domain_of(node.result_id);
  const Subscripts& at = node.domain.at;
  const Domain inner = Domain::reducing({depth});
  Subscripts right_at = first_and(at, batches, inner.at);
  if (has_columns) right_at.push_back(at.back());
  const Term term = node.multiplied(node.element(left, first_and(at, batches + has_rows, inner.at)),
                                    node.element(right, right_at));
  const TensorRef sum = node.kernel.add(node.domain, term, Op::Add, inner);
  return {Op::Read, sum.type, sum.name, node.domain.indices};
}

/// Constant weights get the summed axis innermost. A kernel then streams them from memory while it
/// computes, and it is the activations, which are in the cache, that it packs. With a matrix in
/// blocks it packs nothing.
TensorRef weights_of(NodeBuilder& node, int weights, int summed) {
  const Shape& shape = node.kernel.graph().values[weights].shape;
  if (shape.size() == 2 && node.kernel.wants(Algorithm::Blocked) &&
      node.kernel.can_block(weights)) {
    // If the features are split into heads, a vector must not straddle two blocks.
    const Domain domain = node.kernel.domain_of(node.result_id);
    if (shape[1 - summed] >= kFeaturesInBlock && node.rank > 0 &&
        (domain.at.back().op == Op::Index || domain.extents.back() % kFeaturesInBlock == 0))
      return node.kernel.read_blocked(weights, 1 - summed, {1 - summed, summed});
  }
  return node.kernel.read_packed(weights, summed);
}

Term product_of(NodeBuilder& node, std::string_view left, std::string_view right) {
  const TensorRef rows = node.tensor(left);
  const int rank = count_of(node.value(right).shape);
  return product_of(node, rows,
                    rank < 2 ? node.tensor(right) : weights_of(node, node.id(right), rank - 2));
}

Term lower_added_product(NodeBuilder& node, std::string_view left, std::string_view right) {
  // PyTorch then skips the product, and its NaNs with it.
  node.require(node.number("alpha") != 0, "its alpha is 0");
  Term value = node.scaled(product_of(node, left, right), "alpha", node.work);
  if (node.number("beta") == 0) return value;
  return value + node.scaled(node.operand("self"), "beta", node.work);
}

Term lower_linear(NodeBuilder& node) {
  const TensorRef input = node.tensor("input");
  if (!node.require(node.value("weight").shape.size() == 2, "its weight is no matrix")) return {};
  TensorRef transposed = weights_of(node, node.id("weight"), 1);
  std::ranges::reverse(transposed.shape);
  for (TensorRef::Axis& axis : transposed.axes) std::ranges::reverse(axis.factors);
  const Term sum = product_of(node, input, transposed);
  return node.has("bias") ? sum + node.operand("bias") : sum;
}

/// `score` with the mask, if there is one, for the element `scores.at`.
Term masked(NodeBuilder& node, const Domain& scores, const Term& score) {
  const Term never = node.literal(-HUGE_VAL, node.work);
  const Subscripts& at = scores.at;
  if (node.flag("is_causal")) {
    node.require(!node.has("attn_mask"), "it has two masks");
    return select(at.back() <= at.end()[-2], score, never);
  }
  if (!node.has("attn_mask")) return score;
  const TensorRef mask = node.tensor("attn_mask");
  node.require_broadcast(mask.shape, scores.shape);
  if (mask.type == ScalarType::Bool) return score + select(mask.at(at), 0.0, never);
  node.require(is_float(mask.type), "its mask is of integers");
  return score + converted(mask.at(at), node.work);
}

/// How many heads of the queries share each head of `shared`.
int64_t group_of(NodeBuilder& node, const TensorRef& shared) {
  if (!node.flag("enable_gqa") || node.rank < 3 || shared.shape.size() < 3) return 1;
  const int64_t heads = shared.shape.end()[-3];
  return heads > 1 ? std::max<int64_t>(node.result.shape.end()[-3] / heads, 1) : 1;
}

Term lower_attention(NodeBuilder& node) {
  node.require(node.number("dropout_p") == 0, "it is random");
  const TensorRef query = node.tensor("query");
  const TensorRef key = node.tensor("key");
  const TensorRef value = node.tensor("value");
  const Shape& shape = node.result.shape;
  const int batches = node.rank - 2;
  for (const TensorRef* each : {&query, &key, &value}) {
    require_like_result(node, *each);
    if (!node.require(batches >= 0 && each->shape.size() >= 2, "it needs matrices")) return {};
    Shape ungrouped = each->shape;
    if (each != &query && ungrouped.size() > 2) ungrouped.end()[-3] *= group_of(node, *each);
    require_batches(node, ungrouped, batches);
  }
  const auto in_group = [&](const TensorRef& shared, Subscripts at) {
    if (const int64_t group = group_of(node, shared); group > 1)
      at[batches - 1] = bracketed(at[batches - 1] / group);
    return node.element(shared, at);
  };
  const int64_t depth = query.shape.back();
  const int64_t keys = key.shape.end()[-2];
  node.require_shapes(depth == key.shape.back() && keys == value.shape.end()[-2] &&
                      query.shape.end()[-2] == shape[batches] &&
                      value.shape.back() == shape.back());
  const Domain scores = Domain::dense(first_and(shape, batches + 1, {keys}));
  const Domain rows = Domain::dense(first_and(shape, batches + 1, {1}));
  const Domain features = Domain::reducing({depth});
  const Domain along = Domain::reducing({keys});
  const auto in_row = [&](const Domain& of, const Domain& last) {
    return first_and(of.at, batches + 1, last.at);
  };

  const Subscripts key_at = first_and(scores.at, batches, {scores.at.back(), features.at[0]});
  const Term term =
      node.multiplied(node.element(query, in_row(scores, features)), in_group(key, key_at));
  const TensorRef dots = node.kernel.add(scores, term, Op::Add, features);
  const double scale = node.has("scale") ? node.number("scale") : 1 / std::sqrt(real(depth));
  const TensorRef score = node.temporary(
      scores, masked(node, scores, dots.at(scores.at) * node.literal(scale, node.work)));
  const TensorRef top = node.kernel.add(rows, score.at(in_row(rows, along)), Op::Max, along);
  // PyTorch's fused kernels too round the weights to the values' type, for the matrix units.
  const Term power = call("exp", {score.at(scores.at) - finite_top(node, top.at(scores.at))});
  const TensorRef weight = node.kernel.add(scores, cast(power, node.type));
  const TensorRef total =
      node.kernel.add(rows, converted(weight.at(in_row(rows, along)), node.work), Op::Add, along);
  const Subscripts& at = node.domain.at;
  const Subscripts value_at = first_and(at, batches, {along.at[0], at.back()});
  const Term share = node.multiplied(converted(weight.at(in_row(node.domain, along)), node.work),
                                     in_group(value, value_at));
  return node.kernel.add(node.domain, share, Op::Add, along).at(at) / max(total.at(at), 1);
}

}  // namespace

void add_product_rules(Rules& rules) {
  const auto add = [&](std::string_view operators, const RuleFunction& element) {
    add_rule(rules, operators, Family::Contraction, element);
  };
  add("mm bmm", [](NodeBuilder& n) { return product_of(n, "self", "mat2"); });
  add("matmul", [](NodeBuilder& n) { return product_of(n, "self", "other"); });
  add("mv", [](NodeBuilder& n) { return product_of(n, "self", "vec"); });
  add("dot", [](NodeBuilder& n) { return product_of(n, "self", "tensor"); });
  add("addmm", [](NodeBuilder& n) { return lower_added_product(n, "mat1", "mat2"); });
  add("baddbmm", [](NodeBuilder& n) { return lower_added_product(n, "batch1", "batch2"); });
  add("linear", lower_linear);
  add_rule(rules, "scaled_dot_product_attention", Family::Attention, lower_attention);
}

}  // namespace tuneyard::graph
