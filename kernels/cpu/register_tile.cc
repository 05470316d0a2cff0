#include "kernels/cpu/register_tile.h"

#include <algorithm>
#include <cmath>

#include "kernels/cpu/codegen.h"
#include "kernels/cpu/limits.h"
#include "kernels/cpu/pairs.h"
#include "kernels/pipeline.h"

namespace tuneyard::cpu {

using nest::Code;
using nest::kNone;
using nest::Register;

namespace {

/// See kBoundIsNonzero. It is 0 for any other operation.
int64_t kind_of_bound(const Expr& expr) {
  if ((expr.op != Op::Min && expr.op != Op::Max) || !is_float(expr.type)) return 0;
  const Expr& bound = *expr.args[1];
  if (bound.op != Op::Constant || std::isnan(bound.value.real)) return 0;
  if (bound.value.real != 0) return kBoundIsNonzero;
  return std::signbit(bound.value.real) ? 0 : kBoundIsZero;
}

}  // namespace

RegisterTile::RegisterTile(nest::NestBuilder& builder, const Layouts& layouts, const Box& box,
                           const std::vector<int>& axes, Vectors vectors)
    : builder_(builder), layouts_(layouts), lengths_(box.size(), 1) {
  for (const Extent& extent : box) corner_.push_back(extent.begin);
  for (const Extent& extent : box) spacings_.push_back(extent.spacing);
  for (const int axis : axes) {
    lengths_[axis] = box[axis].longest();
    if (axis != vectors.axis) continue;
    vectors_ = vectors;
    if (box[axis].varies) ragged_ = box[axis];
  }
}

std::vector<TileCell> RegisterTile::cells() const {
  Shape counts = lengths_;
  const int64_t length = vectors_.axis >= 0 ? std::exchange(counts[vectors_.axis], 1) : 1;
  std::vector<TileCell> all;
  Shape offsets(counts.size());
  do {
    for (int64_t start = 0; start < length; start += vectors_.lanes) {
      all.push_back({offsets, static_cast<int>(std::min<int64_t>(vectors_.lanes, length - start))});
      for (size_t i = 0; i < offsets.size(); ++i) all.back().offsets[i] *= spacings_[i];
      if (vectors_.axis >= 0) all.back().offsets[vectors_.axis] = start;
    }
  } while (advance(offsets, counts));
  return all;
}

bool RegisterTile::varies(const ExprPtr& expr, const TileCell& cell) const {
  return vectors_.axis >= 0 && !cell.single && expr->uses(vectors_.axis);
}

bool RegisterTile::is_ragged(const TileCell& cell) const {
  return ragged_ &&
         cell.offsets[vectors_.axis] + (cell.single ? 1 : cell.count) > ragged_->shortest();
}

Affine RegisterTile::lanes_of_ragged(const TileCell& cell) const {
  return ragged_->end - ragged_->begin - cell.offsets[vectors_.axis];
}

// From the corner. A lane beyond the end stands for the last one that is not.
Affine RegisterTile::position_of(const TileCell& cell, int axis) {
  if (axis != vectors_.axis || !cell.single || !is_ragged(cell)) return cell.offsets[axis];
  return builder_.combine(Op::Min, cell.offsets[axis], ragged_->end - ragged_->begin - 1);
}

TileCell RegisterTile::under(TileCell cell, Register condition) {
  cell.mask = cell.mask == kNone ? condition : builder_.operate(Op::And, {cell.mask, condition});
  return cell;
}

TileCell RegisterTile::with_exact_lanes(TileCell cell) {
  if (cell.count == vectors_.lanes && !is_ragged(cell)) return cell;
  const Register ramp = builder_.define({Code::Ramp, {ScalarType::Int32, vectors_.lanes}});
  const Register count =
      is_ragged(cell) ? builder_.cast(builder_.address(lanes_of_ragged(cell)), ScalarType::Int32)
                      : builder_.constant(ScalarType::Int32, {cell.count});
  return under(std::move(cell), builder_.operate(Op::Less, {ramp, count}));
}

Register RegisterTile::holds_anywhere(const ExprPtr& condition) {
  Register some = kNone;
  for (const TileCell& cell : cells()) {
    Register holds = evaluate(condition, cell);
    if (builder_.type_of(holds).lanes > 1) holds = with_exact_lanes(under(cell, holds)).mask;
    some = some == kNone ? holds : builder_.operate(Op::Or, {some, holds});
  }
  if (builder_.type_of(some).lanes == 1) return some;
  return builder_.define({Code::Any, {ScalarType::Bool}, {some}});
}

Register RegisterTile::evaluate(const ExprPtr& expr, const TileCell& cell) {
  if (cell.mask != kNone && expr->may_fault && !varies(expr, cell)) {
    // All lanes make the same read, so it happens if any lane wants it.
    const Register result = builder_.variable(builder_.constant(expr->type, {}));
    TileCell unmasked = cell;
    unmasked.mask = kNone;
    builder_.branch(builder_.define({Code::Any, {ScalarType::Bool}, {with_exact_lanes(cell).mask}}),
                    [&] { builder_.assign(result, evaluate(expr, unmasked)); });
    return result;
  }
  if (expr->op == Op::Constant) return builder_.constant(expr->type, expr->value);
  if (expr->op == Op::Index) return evaluate_index(expr, cell);
  if (expr->op == Op::Read) {
    if (expr->id != kReductionResult) return read(expr, cell);
    return cell.single
               ? builder_.lane(cell.result,
                               static_cast<int>(cell.offsets[vectors_.axis] % vectors_.lanes))
               : cell.result;
  }
  if (is_lazy(expr->op) && (expr->args[1]->may_fault || expr->args.back()->may_fault))
    return evaluate_lazy(expr, cell);
  nest::Operation operation{.code = Code::Operate,
                            .op = expr->op,
                            .id = expr->id,
                            .number = expr->is_weight ? 1 : kind_of_bound(*expr)};
  if (const auto shift = shift_of(*expr)) operation.number = *shift;
  for (const ExprPtr& arg : expr->args) operation.args.push_back(evaluate(arg, cell));
  return builder_.lanewise(std::move(operation), expr->type);
}

Register RegisterTile::evaluate_index(const ExprPtr& expr, const TileCell& cell) {
  const Register first = builder_.cast(builder_.address(corner_[expr->id] + cell.offsets[expr->id]),
                                       ScalarType::Int32);
  if (!varies(expr, cell)) return first;
  return builder_.operate(
      Op::Add, {first, builder_.define({Code::Ramp, {ScalarType::Int32, vectors_.lanes}})});
}

Register RegisterTile::evaluate_lazy(const ExprPtr& expr, const TileCell& cell) {
  const ExprPtr decided = make_constant(ScalarType::Bool, {expr->op == Op::Or ? 1 : 0});
  const ExprPtr& taken = expr->op == Op::Or ? decided : expr->args[1];
  const ExprPtr& otherwise = expr->op == Op::And ? decided : expr->args.back();
  const Register condition = evaluate(expr->args[0], cell);
  if (builder_.type_of(condition).lanes > 1) {
    const Register a = evaluate(taken, under(cell, condition));
    const Register b =
        evaluate(otherwise,
                 otherwise->may_fault ? under(cell, builder_.operate(Op::Not, {condition})) : cell);
    return builder_.operate(Op::Select, {condition, a, b});
  }
  const Register result = builder_.variable(builder_.broadcast(
      builder_.constant(expr->type, {}), varies(expr, cell) ? vectors_.lanes : 1));
  builder_.branch(
      condition, [&] { builder_.assign(result, evaluate(taken, cell)); },
      [&] { builder_.assign(result, evaluate(otherwise, cell)); });
  return result;
}

void RegisterTile::accumulate(Op op, const ExprPtr& term, const TileCell& cell,
                              Register accumulator) {
  if (const std::optional<GuardedTerm> guarded = as_guarded_term(op, term)) {
    const ExprPtr& rest = guarded->rest;
    const Register condition = evaluate(guarded->condition, cell);
    if (builder_.type_of(condition).lanes > 1) {
      accumulate(op, rest, under(cell, condition), accumulator);
    } else {
      builder_.branch(condition, [&] { accumulate(op, rest, cell, accumulator); });
    }
    return;
  }
  Register updated = kNone;
  if (op == Op::Add && term->op == Op::Multiply && is_float(term->type)) {
    updated = builder_.lanewise(
        {.code = Code::Fma,
         .args = {evaluate(term->args[0], cell), evaluate(term->args[1], cell), accumulator}},
        term->type);
  } else {
    updated = builder_.operate(op, {accumulator, evaluate(term, cell)});
  }
  builder_.assign(accumulator,
                  cell.mask == kNone
                      ? updated
                      : builder_.operate(Op::Select, {cell.mask, updated, accumulator}));
}

bool RegisterTile::accumulate_pairs(const ExprPtr& term, const TileCell& cell,
                                    Register accumulator) {
  const auto reads = paired_reads(term);
  const int64_t end = cell.offsets[vectors_.axis] + int64_t{2} * vectors_.lanes;
  if (!reads || end > (ragged_ ? ragged_->shortest() : lengths_[vectors_.axis])) return false;
  const auto has_pairs = [&](const ExprPtr& read) {
    return builder_.buffer(layouts_.at(read->id).buffer).type == ScalarType::BFloat16 &&
           stride_of(read, vectors_.axis) == 1;
  };
  if (!std::ranges::all_of(*reads, has_pairs)) return false;
  nest::Operation dot{Code::DotPairs, builder_.type_of(accumulator)};
  for (const ExprPtr& read : *reads) {
    dot.args.push_back(builder_.define({.code = Code::LoadWords,
                                        .type = {ScalarType::UInt32, vectors_.lanes},
                                        .id = layouts_.at(read->id).buffer,
                                        .number = int64_t{2} * vectors_.lanes,
                                        .address = address_of(read, cell)}));
  }
  dot.args.push_back(accumulator);
  builder_.assign(accumulator, builder_.define(std::move(dot)));
  return true;
}

}  // namespace tuneyard::cpu
