#include "ir/affine.h"

#include <algorithm>
#include <cstdlib>

namespace tuneyard {
namespace {

// Keeping every number within int32 means that no step below can overflow.
std::optional<Affine> if_small(const Affine& form) {
  const auto small = [](int64_t number) { return number >= -INT32_MAX && number <= INT32_MAX; };
  const auto small_term = [&](const auto& term) { return small(term.second); };
  if (small(form.constant) && std::ranges::all_of(form.terms, small_term)) return form;
  return std::nullopt;
}

}  // namespace

Affine Affine::variable(int id) {
  Affine form;
  form.terms[id] = 1;
  return form;
}

int64_t Affine::coefficient(int id) const {
  const auto found = terms.find(id);
  return found == terms.end() ? 0 : found->second;
}

Affine& Affine::operator+=(const Affine& other) {
  constant += other.constant;
  for (const auto& [id, factor] : other.terms) terms[id] += factor;
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  return *this;
}

Affine operator*(const Affine& a, int64_t factor) {
  if (factor == 0) return {};
  Affine result = a;
  result.constant *= factor;
  for (auto& term : result.terms) term.second *= factor;
  return result;
}

ExprPtr expr_of(const Affine& form) {
  ExprPtr sum;
  for (const auto& [index, factor] : form.terms) {
    ExprPtr term = make_index(index);
    if (factor != 1) term = make_operation(Op::Multiply, {make_int32(factor), term});
    sum = sum ? make_operation(Op::Add, {sum, term}) : term;
  }
  if (!sum) return make_int32(form.constant);
  return form.constant == 0 ? sum : make_operation(Op::Add, {sum, make_int32(form.constant)});
}

std::optional<Affine> as_affine(const ExprPtr& expr) {
  if (!is_integer(expr->type)) return std::nullopt;
  if (expr->op == Op::Constant) {
    return widen(expr->value, expr->type) == expr->value.integer ? if_small(expr->value.integer)
                                                                 : std::nullopt;
  }
  if (expr->op == Op::Index) return Affine::variable(expr->id);
  // Narrower types wrap around within the ranges that indices take.
  if (expr->type != ScalarType::Int32 && expr->type != ScalarType::Int64) return std::nullopt;
  if (expr->op != Op::Cast && (expr->op < Op::Negate || expr->op > Op::Multiply))
    return std::nullopt;
  std::optional<Affine> a = as_affine(expr->args[0]);
  if (!a || expr->op == Op::Cast) return a;
  if (expr->op == Op::Negate) return *a * -1;
  const std::optional<Affine> b = as_affine(expr->args[1]);
  if (!b) return std::nullopt;
  if (expr->op == Op::Add) return if_small(*a + *b);
  if (expr->op == Op::Subtract) return if_small(*a - *b);
  if (a->is_constant()) return if_small(*b * a->constant);
  if (b->is_constant()) return if_small(*a * b->constant);
  return std::nullopt;
}

}  // namespace tuneyard
