#include "kernels/gpu/evaluator.h"

#include <algorithm>
#include <numeric>

#include "ir/functions.h"
#include "kernels/pipeline.h"

namespace tuneyard::gpu {

using nest::Code;
using nest::Register;

int64_t reach_of(int64_t stride, int64_t run) {
  return run > 1 && stride != 0 && std::abs(stride) <= 2 ? run * std::abs(stride) : 1;
}

Affine Evaluator::address_of(const ExprPtr& access, const Location& location) {
  const nest::BufferLayout& layout = block_.layouts.at(access->id);
  Affine address = layout.offset;
  for (int i = 0; i < count_of(access->args); ++i) {
    const bool checked = ((access->checked >> i) & 1) != 0;
    if (const auto form = checked ? std::nullopt : as_affine(access->args[i])) {
      Affine subscript = form->constant;
      for (const auto& [index, factor] : form->terms) subscript += location.indices[index] * factor;
      address += builder_.distance(layout, i, subscript);
      continue;
    }
    Register subscript = evaluate(access->args[i], location);
    if (checked)
      subscript = builder_.checked(layout, i, builder_.cast(subscript, ScalarType::Int64));
    address += builder_.distance(layout, i,
                                 Affine::variable(builder_.cast(subscript, builder_.index_type())));
  }
  return address;
}

Register Evaluator::evaluate(const ExprPtr& expr, const Location& location) {
  if (expr->op == Op::Constant) return builder_.constant(expr->type, expr->value);
  if (expr->op == Op::Index)
    return builder_.cast(builder_.address(location.indices[expr->id]), ScalarType::Int32);
  if (expr->op == Op::Read) {
    if (expr->id == kReductionResult) return location.result;
    const nest::BufferLayout& layout = block_.layouts.at(expr->id);
    int64_t reach = 1;
    for (int index = 0; index < count_of(runs_); ++index) {
      if (runs_[index] == 1 || !expr->uses(index)) continue;
      reach = std::max(
          reach, reach_of(stride_along(expr, index, layout.strides).value_or(0), runs_[index]));
    }
    for (const int64_t stride : layout.strides) {
      if (expr->id == owned_ && stride > 1) reach = std::gcd(reach, stride);
    }
    for (const auto& stride : layout.varying_strides) {
      if (expr->id == owned_) reach = std::gcd(reach, stride.second.unit);
    }
    return block_.memory.load(layout.buffer, address_of(expr, location), std::min(reach, vector_),
                              layout.has_whole_vectors);
  }
  if (is_call(*expr, "tf32")) return evaluate(expr->args[0], location);
  if (is_lazy(expr->op) && (expr->args[1]->may_fault || expr->args.back()->may_fault))
    return evaluate_lazy(expr, location);
  nest::Operation operation{.code = Code::Operate, .op = expr->op, .id = expr->id};
  for (const ExprPtr& arg : expr->args) operation.args.push_back(evaluate(arg, location));
  return builder_.lanewise(std::move(operation), expr->type);
}

Register Evaluator::evaluate_for(ScalarType type, const ExprPtr& expr, const Location& location) {
  const bool is_rounded = (expr->op == Op::RoundToFloat16 && type == ScalarType::Float16) ||
                          (expr->op == Op::RoundToBFloat16 && type == ScalarType::BFloat16);
  return evaluate(is_rounded ? expr->args[0] : expr, location);
}

Register Evaluator::evaluate_lazy(const ExprPtr& expr, const Location& location) {
  const Register condition = evaluate(expr->args[0], location);
  const bool selects = expr->op == Op::Select;
  const Register result =
      builder_.variable(selects ? builder_.constant(expr->type, {}) : condition);
  const auto take = [&](int arg) {
    return [&, arg] { builder_.assign(result, evaluate(expr->args[arg], location)); };
  };
  if (selects) {
    builder_.branch(condition, take(1), take(2));
  } else {
    builder_.branch(expr->op == Op::And ? condition : builder_.operate(Op::Not, {condition}),
                    take(1));
  }
  return result;
}

Register Evaluator::combined(Op op, const ExprPtr& term, const Location& location,
                             Register accumulator) {
  if (op != Op::Add || term->op != Op::Multiply || !is_float(term->type))
    return builder_.operate(op, {accumulator, evaluate(term, location)});
  return builder_.lanewise(
      {.code = Code::Fma,
       .args = {evaluate(term->args[0], location), evaluate(term->args[1], location), accumulator}},
      term->type);
}

void Evaluator::accumulate(Op op, const ExprPtr& term, const Location& location,
                           Register accumulator) {
  const std::optional<GuardedTerm> guarded = as_guarded_term(op, term);
  if (!guarded) {
    builder_.assign(accumulator, combined(op, term, location, accumulator));
    return;
  }
  const Register condition = evaluate(guarded->condition, location);
  if (guarded->rest->may_fault) {
    builder_.branch(condition, [&] { accumulate(op, guarded->rest, location, accumulator); });
  } else {
    const Register updated = combined(op, guarded->rest, location, accumulator);
    builder_.assign(accumulator, builder_.operate(Op::Select, {condition, updated, accumulator}));
  }
}

}  // namespace tuneyard::gpu
