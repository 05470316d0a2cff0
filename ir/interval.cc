#include "ir/interval.h"

#include <algorithm>

namespace tuneyard {
namespace {

Interval over_box(const Affine& form, const std::vector<Range>& ranges) {
  Interval result{form.constant, form.constant};
  for (const auto& [index, factor] : form.terms) {
    const Wide first = Wide{factor} * ranges[index].begin;
    const Wide last = Wide{factor} * (ranges[index].end - 1);
    result.low += std::min(first, last);
    result.high += std::max(first, last);
  }
  return result;
}

template <typename Operation>
Interval over_corners(Interval a, Interval b, Operation operation) {
  const auto [low, high] = std::minmax({operation(a.low, b.low), operation(a.low, b.high),
                                        operation(a.high, b.low), operation(a.high, b.high)});
  return {low, high};
}

// Wider than any type, yet safe to add.
constexpr Interval kAnything{-(Wide{1} << 100), Wide{1} << 100};

Interval combine(Op op, Interval a, Interval b) {
  switch (op) {
    case Op::Cast: return a;
    case Op::Negate: return {-a.high, -a.low};
    case Op::Add: return {a.low + b.low, a.high + b.high};
    case Op::Subtract: return {a.low - b.high, a.high - b.low};
    case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Multiply:
      if (a.high > INT64_MAX || b.high > INT64_MAX) return kAnything;
      return over_corners(a, b, std::multiplies<>());
    case Op::Divide:
      return b.low > 0 || b.high < 0 ? over_corners(a, b, floor_div<Wide>) : kAnything;
    case Op::Modulo:
      if (a.low >= 0 && a.high < b.low) return a;
      return {std::min<Wide>(b.low + 1, 0), std::max<Wide>(b.high - 1, 0)};
    default: return kAnything;
  }
}

}  // namespace

Interval KnownBounds::interval(const Affine& form) const {
  Interval result = over_box(form, ranges);
  // With fact >= 0, form - k * fact is below the form for k > 0, and above it for k < 0.
  for (const Affine& fact : facts) {
    for (const auto& [index, factor] : fact.terms) {
      const int64_t k = form.coefficient(index) / factor;
      if (k == 0 || std::abs(k) > INT32_MAX / 4) continue;
      const Interval rest = over_box(form - fact * k, ranges);
      if (k > 0) result.low = std::max(result.low, rest.low);
      if (k < 0) result.high = std::min(result.high, rest.high);
    }
  }
  return result;
}

Interval KnownBounds::interval(const ExprPtr& expr) const {
  const Interval all = Interval::of(expr->type);
  const Interval found = unwrapped(expr);
  return found.low <= found.high && found.within(all) ? found : all;
}

Interval KnownBounds::unwrapped(const ExprPtr& expr) const {
  if (expr->op == Op::Constant) {
    const Wide value = widen(expr->value, expr->type);
    return {value, value};
  }
  if (expr->op == Op::Read) return tensors.contains(expr->id) ? tensors.at(expr->id) : kAnything;
  if (const auto form = without_overflow(expr)) return interval(*form);
  if (expr->op == Op::Select) {
    const Interval a = interval(expr->args[1]);
    const Interval b = interval(expr->args[2]);
    return {std::min(a.low, b.low), std::max(a.high, b.high)};
  }
  if (expr->type == ScalarType::Bool || is_float(expr->args[0]->type)) return kAnything;
  const Interval first = interval(expr->args[0]);
  return combine(expr->op, first, expr->args.size() > 1 ? interval(expr->args[1]) : first);
}

std::optional<Affine> KnownBounds::without_overflow(const ExprPtr& expr) const {
  std::optional<Affine> form = as_affine(expr);
  if (!form || !over_box(*form, ranges).within(Interval::of(expr->type))) return std::nullopt;
  // Wrapping in between does no harm, unless a cast carries it into a wider type.
  if (expr->type == ScalarType::Int64) {
    for (const ExprPtr& arg : expr->args) {
      if (!without_overflow(arg)) return std::nullopt;
    }
  }
  return form;
}

bool KnownBounds::assume(const ExprPtr& condition, bool outcome) {
  const Op op = condition->op;
  if (op == Op::Not) return assume(condition->args[0], !outcome);
  if (op == (outcome ? Op::And : Op::Or)) {
    const bool first = assume(condition->args[0], outcome);
    return assume(condition->args[1], outcome) && first;
  }
  if (!is_comparison(op)) return false;
  const auto left = without_overflow(condition->args[0]);
  const auto right = without_overflow(condition->args[1]);
  if (!left || !right) return false;
  const Affine gap = *right - *left;
  if (op == Op::Less || op == Op::LessEqual) {
    const Affine holds = op == Op::Less ? gap - 1 : gap;
    facts.push_back(outcome ? holds : holds * -1 - 1);
  } else if (outcome == (op == Op::Equal)) {
    facts.push_back(gap);
    facts.push_back(gap * -1);
  } else {
    // Unequal is an inequality only where the excluded value is at one end of the range.
    const Interval span = over_box(gap, ranges);
    if (span.low != 0 && span.high != 0) return false;
    facts.push_back((span.low == 0 ? gap : gap * -1) - 1);
  }
  return true;
}

}  // namespace tuneyard
