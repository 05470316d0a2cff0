// Matrix products and attention.
#include <algorithm>
#include <cmath>

#include "ir/graph/rules.h"
#include "support/text.h"

namespace tuneyard::graph {
namespace {

/// The first `count` of `list`, and then `more`.
template <typename List>
List first_and(const List& list, int count, const List& more = {}) {
  List joined(list.begin(), list.begin() + count);
  joined.insert(joined.end(), more.begin(), more.end());
  return joined;
}

void require_batches(const Shape& matrices, const Shape& batches) {
  require_broadcast(first_and(matrices, std::max(count_of(matrices) - 2, 0)), batches);
}

void require_like_result(const Site& site, const Array& operand) {
  require(is_float(site.type) && operand.type == site.type && !operand.shape.empty(),
          "its operands are not floats of one type");
}

/// The element of `left @ right`, by the rules of `torch.matmul`.
std::string product_of(Site& site, const Array& left, const Array& right) {
  require_like_result(site, left);
  require_like_result(site, right);
  const bool has_rows = left.shape.size() > 1;
  const bool has_columns = right.shape.size() > 1;
  const int batches = site.rank - int{has_rows} - int{has_columns};
  const Shape& shape = site.result.shape;
  const int64_t depth = left.shape.back();
  require(batches >= 0 && depth == right.shape.end()[has_columns ? -2 : -1] &&
              (!has_rows || left.shape.end()[-2] == shape[batches]) &&
              (!has_columns || right.shape.back() == shape.back()),
          "its tensors' shapes do not agree");
  require_batches(left.shape, first_and(shape, batches));
  require_batches(right.shape, first_and(shape, batches));

  site.space = site.def.space_of(site.node.outputs[0]);
  const Subscripts& at = site.space.at;
  const Space inner = Space::reducing({depth});
  Subscripts right_at = first_and(at, batches, inner.at);
  if (has_columns) right_at.push_back(at.back());
  const std::string term = site.element(left, first_and(at, batches + has_rows, inner.at)) + " * " +
                           site.element(right, right_at);
  const Array sum = site.reduction(site.space, "+=!", term, inner);
  return fmt::format("{}({})", sum.name, join(site.space.indices, ","));
}

/// Constant weights get the summed axis innermost. A kernel then streams them from memory while it
/// computes, and it is the activations, which are in the cache, that it packs.
std::string product_of(Site& site, std::string_view left, std::string_view right) {
  const Array rows = site.array(left);
  const int rank = count_of(site.value(right).shape);
  return product_of(site, rows,
                    rank < 2 ? site.array(right) : site.def.read_packed(site.id(right), rank - 2));
}

void write_added_product(Site& site, std::string_view left, std::string_view right) {
  // PyTorch then skips the product, and its NaNs with it.
  require(site.number("alpha") != 0, "its alpha is 0");
  std::string value = site.factor("alpha", site.work) + product_of(site, left, right);
  if (site.number("beta") != 0)
    value += " + " + site.factor("beta", site.work) + site.operand("self", site.space.at);
  site.define(value);
}

void write_linear(Site& site) {
  const Array input = site.array("input");
  require(site.value("weight").shape.size() == 2, "its weight is not a matrix");
  Array transposed = site.def.read_packed(site.id("weight"), 1);
  std::ranges::reverse(transposed.shape);
  for (Array::Axis& axis : transposed.axes) std::ranges::reverse(axis.factors);
  const std::string sum = product_of(site, input, transposed);
  site.define(site.has("bias") ? sum + " + " + site.operand("bias", site.space.at) : sum);
}

/// `score` with the mask, if there is one, for the element `scores.at`.
std::string masked(Site& site, const Space& scores, const std::string& score) {
  const std::string never = literal(-HUGE_VAL, site.work);
  const Subscripts& at = scores.at;
  if (site.flag("is_causal")) {
    require(!site.has("attn_mask"), "it has two masks");
    return fmt::format("{} <= {} ? {} : {}", at.back(), at.end()[-2], score, never);
  }
  if (!site.has("attn_mask")) return score;
  const Array mask = site.array("attn_mask");
  require_broadcast(mask.shape, scores.shape);
  if (mask.type == ScalarType::Bool)
    return fmt::format("{} + ({} ? 0.0 : {})", score, mask.at(at), never);
  require(is_float(mask.type), "its mask is of integers");
  return score + " + " + converted(mask.at(at), mask.type, site.work);
}

void write_attention(Site& site) {
  require(site.number("dropout_p") == 0, "it is random");
  const Array query = site.array("query");
  const Array key = site.array("key");
  const Array value = site.array("value");
  const Shape& shape = site.result.shape;
  const int batches = site.rank - 2;
  for (const Array* each : {&query, &key, &value}) {
    require_like_result(site, *each);
    require(batches >= 0 && each->shape.size() >= 2, "it needs matrices");
    require_batches(each->shape, first_and(shape, batches));
  }
  const int64_t depth = query.shape.back();
  const int64_t keys = key.shape.end()[-2];
  require(depth == key.shape.back() && keys == value.shape.end()[-2] &&
              query.shape.end()[-2] == shape[batches] && value.shape.back() == shape.back(),
          "its tensors' shapes do not agree");
  const auto dense = [](const Shape& extents) {
    return Space::over(extents, dense_strides(extents));
  };
  const Space scores = dense(first_and(shape, batches + 1, {keys}));
  const Space rows = dense(first_and(shape, batches + 1, {1}));
  const Space features = Space::reducing({depth});
  const Space along = Space::reducing({keys});
  const auto in_row = [&](const Space& of, const Space& last) {
    return first_and(of.at, batches + 1, last.at);
  };

  const Subscripts key_at = first_and(scores.at, batches, {scores.at.back(), features.at[0]});
  const Array dots = site.reduction(
      scores, "+=!",
      site.element(query, in_row(scores, features)) + " * " + site.element(key, key_at), features);
  const double scale = site.has("scale") ? site.number("scale") : 1 / std::sqrt(real(depth));
  const Array score = site.temporary(
      scores, masked(site, scores, dots.at(scores.at) + " * " + literal(scale, site.work)));
  const Array top = site.reduction(rows, "max=!", score.at(in_row(rows, along)), along);
  const Array weight = site.temporary(
      scores,
      fmt::format("exp({} - {})", score.at(scores.at), finite_top(top.at(scores.at), site.work)));
  const Array total = site.reduction(rows, "+=!", weight.at(in_row(rows, along)), along);
  const Subscripts& at = site.space.at;
  const Subscripts value_at = first_and(at, batches, {along.at[0], at.back()});
  const Array mixed = site.reduction(
      site.space, "+=!",
      weight.at(in_row(site.space, along)) + " * " + site.element(value, value_at), along);
  site.define(fmt::format("{} / max({}, 1)", mixed.at(at), total.at(at)));
}

}  // namespace

void add_product_rules(Rules& rules) {
  const auto add = [&](std::string_view operators, const std::function<void(Site&)>& write) {
    rules.add(operators, Family::Contraction, write);
  };
  add("mm bmm", [](Site& s) { s.define(product_of(s, "self", "mat2")); });
  add("matmul", [](Site& s) { s.define(product_of(s, "self", "other")); });
  add("mv", [](Site& s) { s.define(product_of(s, "self", "vec")); });
  add("dot", [](Site& s) { s.define(product_of(s, "self", "tensor")); });
  add("addmm", [](Site& s) { write_added_product(s, "mat1", "mat2"); });
  add("baddbmm", [](Site& s) { write_added_product(s, "batch1", "batch2"); });
  add("linear", write_linear);
  rules.add("scaled_dot_product_attention", Family::Attention, write_attention);
}

}  // namespace tuneyard::graph
