#include "ir/expr.h"

#include <algorithm>
#include <bit>

namespace tuneyard {
namespace {

Scalar fold(const Expr& expr) {
  const Expr& first = *expr.args.front();
  switch (expr.op) {
    case Op::Cast: return convert(first.value, first.type, expr.type);
    case Op::RoundToFloat16: return convert(first.value, first.type, ScalarType::Float16);
    case Op::RoundToBFloat16: return convert(first.value, first.type, ScalarType::BFloat16);
    case Op::Select: return expr.args[first.value.integer != 0 ? 1 : 2]->value;
    default: return apply(expr.op, first.type, first.value, expr.args.back()->value);
  }
}

}  // namespace

ExprPtr make_expr(Expr expr) {
  expr.indices = expr.op == Op::Index ? uint64_t{1} << expr.id : 0;
  expr.size = 1;
  expr.depth = 1;
  expr.may_fault = expr.guarded || expr.checked != 0;
  bool constant = !expr.args.empty() && expr.op != Op::Read && expr.op != Op::Call;
  for (const ExprPtr& arg : expr.args) {
    expr.indices |= arg->indices;
    expr.size += arg->size;
    expr.depth = std::max(expr.depth, arg->depth + 1);
    expr.may_fault = expr.may_fault || arg->may_fault;
    constant = constant && arg->op == Op::Constant;
  }
  if (constant) return make_constant(expr.type, fold(expr));
  return std::make_shared<const Expr>(std::move(expr));
}

ExprPtr make_constant(ScalarType type, Scalar value) {
  return make_expr({.type = type, .value = value});
}
ExprPtr make_int32(int64_t value) {
  return make_constant(ScalarType::Int32, wrap(value, ScalarType::Int32));
}
ExprPtr make_index(int id) { return make_expr({.op = Op::Index, .id = id}); }

ExprPtr make_read(int tensor, ScalarType type, std::vector<ExprPtr> subscripts) {
  return make_expr({Op::Read, compute_type(type), tensor, std::move(subscripts)});
}

ExprPtr make_operation(Op op, std::vector<ExprPtr> args) {
  const ScalarType type = is_comparison(op) ? ScalarType::Bool : args.back()->type;
  return make_expr({.op = op, .type = type, .args = std::move(args)});
}

ExprPtr make_cast(const ExprPtr& value, ScalarType type) {
  if (value->type == type) return value;
  if (!is_16_bit_float(type)) return make_expr({.op = Op::Cast, .type = type, .args = {value}});
  const Op op = type == ScalarType::Float16 ? Op::RoundToFloat16 : Op::RoundToBFloat16;
  if (value->op == op) return value;
  return make_expr(
      {.op = op, .type = ScalarType::Float32, .args = {make_cast(value, ScalarType::Float32)}});
}

ExprPtr with_args(const ExprPtr& expr, std::vector<ExprPtr> args) {
  if (args == expr->args) return expr;
  Expr changed = *expr;
  changed.args = std::move(args);
  return make_expr(std::move(changed));
}

ExprPtr rewrite(const ExprPtr& expr, const std::function<ExprPtr(const ExprPtr&)>& change) {
  std::vector<ExprPtr> args = expr->args;
  for (ExprPtr& arg : args) arg = rewrite(arg, change);
  return change(with_args(expr, std::move(args)));
}

ExprPtr substitute(const ExprPtr& expr, const std::vector<ExprPtr>& values) {
  return rewrite(
      expr, [&](const ExprPtr& node) { return node->op == Op::Index ? values[node->id] : node; });
}

ExprPtr replace(const ExprPtr& expr, const ExprPtr& from, const ExprPtr& to) {
  if (same(expr, from)) return to;
  std::vector<ExprPtr> args = expr->args;
  for (ExprPtr& arg : args) arg = replace(arg, from, to);
  return with_args(expr, std::move(args));
}

void for_each_node(const ExprPtr& expr, const std::function<void(const ExprPtr&)>& visit) {
  for (const ExprPtr& arg : expr->args) for_each_node(arg, visit);
  visit(expr);
}

std::vector<ExprPtr> reads_in(const ExprPtr& expr) {
  std::vector<ExprPtr> reads;
  for_each_node(expr, [&](const ExprPtr& node) {
    const auto is_node = [&](const ExprPtr& read) { return same(read, node); };
    if (node->op == Op::Read && std::ranges::none_of(reads, is_node)) reads.push_back(node);
  });
  return reads;
}

bool has_condition(const ExprPtr& expr) {
  bool found = false;
  for_each_node(expr, [&](const ExprPtr& node) { found = found || is_lazy(node->op); });
  return found;
}

bool same(const ExprPtr& a, const ExprPtr& b) {
  if (a == b) return true;
  return a->op == b->op && a->type == b->type && a->id == b->id && a->size == b->size &&
         a->checked == b->checked && a->guarded == b->guarded && a->is_weight == b->is_weight &&
         a->value.integer == b->value.integer &&
         std::bit_cast<uint64_t>(a->value.real) == std::bit_cast<uint64_t>(b->value.real) &&
         std::ranges::equal(a->args, b->args, same);
}

}  // namespace tuneyard
