#include "kernels/cpu/register_tile.h"

#include <algorithm>

#include "kernels/pipeline.h"

namespace tuneyard::cpu {

using nest::Code;
using nest::kNone;
using nest::Register;

RegisterTile::RegisterTile(nest::NestBuilder& builder, const Layouts& layouts, const Box& box,
                           const std::vector<int>& axes, Vectors vectors)
    : builder_(builder), layouts_(layouts), lengths_(box.size(), 1) {
  for (const Extent& extent : box) corner_.push_back(extent.begin);
  for (const int axis : axes) {
    lengths_[axis] = box[axis].longest();
    if (axis == vectors.axis) vectors_ = vectors;
  }
}

std::vector<Site> RegisterTile::sites() const {
  Shape counts = lengths_;
  const int64_t length = vectors_.axis >= 0 ? std::exchange(counts[vectors_.axis], 1) : 1;
  std::vector<Site> all;
  Shape offsets(counts.size());
  do {
    for (int64_t start = 0; start < length; start += vectors_.lanes) {
      all.push_back({offsets, static_cast<int>(std::min<int64_t>(vectors_.lanes, length - start))});
      if (vectors_.axis >= 0) all.back().offsets[vectors_.axis] = start;
    }
  } while (advance(offsets, counts));
  return all;
}

bool RegisterTile::varies(const ExprPtr& expr, const Site& site) const {
  return vectors_.axis >= 0 && !site.single && expr->uses(vectors_.axis);
}

Site RegisterTile::under(Site site, Register condition) {
  site.mask = site.mask == kNone ? condition : builder_.operate(Op::And, {site.mask, condition});
  return site;
}

Site RegisterTile::with_exact_lanes(Site site) {
  if (site.count == vectors_.lanes) return site;
  const Register ramp = builder_.define({Code::Ramp, {ScalarType::Int32, vectors_.lanes}});
  const Register used =
      builder_.operate(Op::Less, {ramp, builder_.constant(ScalarType::Int32, {site.count})});
  return under(std::move(site), used);
}

Register RegisterTile::evaluate(const ExprPtr& expr, const Site& site) {
  if (site.mask != kNone && expr->may_fault && !varies(expr, site)) {
    // All lanes make the same read, so it happens if any lane wants it.
    const Register result = builder_.variable(builder_.constant(expr->type, {}));
    Site unmasked = site;
    unmasked.mask = kNone;
    builder_.branch(builder_.define({Code::Any, {ScalarType::Bool}, {with_exact_lanes(site).mask}}),
                    [&] { builder_.assign(result, evaluate(expr, unmasked)); });
    return result;
  }
  if (expr->op == Op::Constant) return builder_.constant(expr->type, expr->value);
  if (expr->op == Op::Index) return evaluate_index(expr, site);
  if (expr->op == Op::Read) {
    if (expr->id != kReductionResult) return read(expr, site);
    return site.single
               ? builder_.lane(site.result,
                               static_cast<int>(site.offsets[vectors_.axis] % vectors_.lanes))
               : site.result;
  }
  if (is_lazy(expr->op) && (expr->args[1]->may_fault || expr->args.back()->may_fault))
    return evaluate_lazy(expr, site);
  nest::Operation operation{.code = Code::Operate, .op = expr->op, .id = expr->id};
  for (const ExprPtr& arg : expr->args) operation.args.push_back(evaluate(arg, site));
  return builder_.lanewise(std::move(operation), expr->type);
}

Register RegisterTile::evaluate_index(const ExprPtr& expr, const Site& site) {
  const Register first = builder_.cast(builder_.address(corner_[expr->id] + site.offsets[expr->id]),
                                       ScalarType::Int32);
  if (!varies(expr, site)) return first;
  return builder_.operate(
      Op::Add, {first, builder_.define({Code::Ramp, {ScalarType::Int32, vectors_.lanes}})});
}

Register RegisterTile::evaluate_lazy(const ExprPtr& expr, const Site& site) {
  const ExprPtr decided = make_constant(ScalarType::Bool, {expr->op == Op::Or ? 1 : 0});
  const ExprPtr& taken = expr->op == Op::Or ? decided : expr->args[1];
  const ExprPtr& otherwise = expr->op == Op::And ? decided : expr->args.back();
  const Register condition = evaluate(expr->args[0], site);
  if (builder_.type_of(condition).lanes > 1) {
    const Register a = evaluate(taken, under(site, condition));
    const Register b =
        evaluate(otherwise,
                 otherwise->may_fault ? under(site, builder_.operate(Op::Not, {condition})) : site);
    return builder_.operate(Op::Select, {condition, a, b});
  }
  const Register result = builder_.variable(builder_.broadcast(
      builder_.constant(expr->type, {}), varies(expr, site) ? vectors_.lanes : 1));
  builder_.branch(
      condition, [&] { builder_.assign(result, evaluate(taken, site)); },
      [&] { builder_.assign(result, evaluate(otherwise, site)); });
  return result;
}

void RegisterTile::accumulate(Op op, const ExprPtr& term, const Site& site, Register accumulator) {
  if (const std::optional<GuardedTerm> guarded = as_guarded_term(op, term)) {
    const ExprPtr& rest = guarded->rest;
    const Register condition = evaluate(guarded->condition, site);
    if (builder_.type_of(condition).lanes > 1) {
      accumulate(op, rest, under(site, condition), accumulator);
    } else {
      builder_.branch(condition, [&] { accumulate(op, rest, site, accumulator); });
    }
    return;
  }
  Register updated = kNone;
  if (op == Op::Add && term->op == Op::Multiply && is_float(term->type)) {
    updated = builder_.lanewise(
        {.code = Code::Fma,
         .args = {evaluate(term->args[0], site), evaluate(term->args[1], site), accumulator}},
        term->type);
  } else {
    updated = builder_.operate(op, {accumulator, evaluate(term, site)});
  }
  builder_.assign(accumulator,
                  site.mask == kNone
                      ? updated
                      : builder_.operate(Op::Select, {site.mask, updated, accumulator}));
}

}  // namespace tuneyard::cpu
