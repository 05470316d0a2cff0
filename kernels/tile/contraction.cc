#include "kernels/tile/contraction.h"

#include <algorithm>

#include "ir/functions.h"

namespace tuneyard::tile {
namespace {

/// The last of the longest axes that pass `test`, counting all that fill a usual tile as equal.
template <typename Test>
int best_axis(const Stage& stage, const std::vector<int>& axes, Test test) {
  const auto length = [&](int axis) { return std::min<int64_t>(stage.extents[axis], 64); };
  int best = kNoAxis;
  for (const int axis : axes) {
    if (test(axis) && (best == kNoAxis || length(axis) >= length(best))) best = axis;
  }
  return best;
}

bool is_zero(const ExprPtr& expr) { return expr->op == Op::Constant && expr->value.real == 0; }

bool allows_tf32(const ExprPtr& expr) {
  if (expr->op == Op::Select && is_zero(expr->args[2])) return allows_tf32(expr->args[1]);
  return is_call(*expr, "tf32");
}

}  // namespace

std::optional<std::array<ExprPtr, 2>> factors_of(const Stage& stage) {
  if (stage.reduction != Op::Add) return std::nullopt;
  const std::optional<GuardedTerm> guarded = as_guarded_term(Op::Add, stage.value);
  const ExprPtr& term = guarded ? guarded->rest : stage.value;
  if (term->op != Op::Multiply) return std::nullopt;
  std::array factors{term->args[0], term->args[1]};
  if (!guarded) return factors;
  // Any other guard may be there to keep a NaN out, which a zero beside it would not do.
  if (factors[0]->may_fault == factors[1]->may_fault || !reads_in(guarded->condition).empty())
    return std::nullopt;
  ExprPtr& padded = factors[factors[0]->may_fault ? 0 : 1];
  if ((guarded->condition->indices & ~padded->indices) != 0) return std::nullopt;
  padded = make_operation(Op::Select, {guarded->condition, padded, make_constant(term->type, {})});
  return factors;
}

std::optional<Contraction> contraction_of(const Stage& stage,
                                          const std::vector<TensorInfo>& buffers) {
  const auto factors = factors_of(stage);
  if (!factors) return std::nullopt;
  const ExprPtr& a = (*factors)[0];
  const ExprPtr& b = (*factors)[1];
  const std::vector<int> outputs = stage.parallel_axes();
  const int of_a = best_axis(stage, outputs, [&](int x) { return a->uses(x) && !b->uses(x); });
  const int of_b = best_axis(stage, outputs, [&](int x) { return b->uses(x) && !a->uses(x); });
  const int depth =
      best_axis(stage, stage.reduced_axes(), [&](int x) { return a->uses(x) && b->uses(x); });
  if (of_a == kNoAxis || of_b == kNoAxis || depth == kNoAxis) return std::nullopt;
  const ScalarType narrow = narrowest_type(a, buffers);
  const ScalarType type = narrow == narrowest_type(b, buffers) ? narrow : a->type;
  return Contraction{type,
                     {std::min(of_a, of_b), std::max(of_a, of_b)},
                     depth,
                     of_a < of_b ? 0 : 1,
                     type == ScalarType::Float32 && allows_tf32(a) && allows_tf32(b)};
}

ScalarType narrowest_type(const ExprPtr& expr, const std::vector<TensorInfo>& buffers) {
  if (expr->op == Op::RoundToFloat16) return ScalarType::Float16;
  if (expr->op == Op::RoundToBFloat16) return ScalarType::BFloat16;
  if (expr->op == Op::Select && is_float(expr->type)) {
    if (is_zero(expr->args[1])) return narrowest_type(expr->args[2], buffers);
    if (is_zero(expr->args[2])) return narrowest_type(expr->args[1], buffers);
  }
  return expr->op == Op::Read && expr->id != kReductionResult ? buffers[expr->id].type : expr->type;
}

bool has_checks(const ExprPtr& expr) {
  return expr->may_fault && (expr->checked != 0 || std::ranges::any_of(expr->args, has_checks));
}

Kernel without_tf32(Kernel kernel) {
  for (tuneyard::Statement& statement : kernel.statements) {
    statement.value = rewrite(statement.value, [](const ExprPtr& node) {
      return is_call(*node, "tf32") ? node->args[0] : node;
    });
  }
  return kernel;
}

}  // namespace tuneyard::tile
