#include "kernels/cpu/conversions.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace tuneyard::cpu {
namespace {

/// Both ends are included. They are so small that every type of 32 bits holds them.
struct Bounds {
  int64_t low = 0;
  int64_t high = 0;

  bool is_within(Wide lowest, Wide highest) const { return low >= lowest && high <= highest; }
  bool fits(ScalarType type) const {
    return is_float(type)
               ? is_within(-(1 << 20), 1 << 20)
               : is_within(lowest_of(type), highest_of(type)) && fits(ScalarType::Float32);
  }
};

bool is_narrow(ScalarType type) { return is_integer(type) && bytes_of(type) < 4; }

std::optional<Bounds> bounds_of(const ExprPtr& expr);

/// Of the operation as if it could not overflow.
std::optional<Bounds> exact_bounds_of(const ExprPtr& expr) {
  const bool is_real = is_float(expr->type);
  if (expr->op == Op::Constant) {
    const double value = is_real ? expr->value.real : real(expr->value.integer);
    if (value != std::trunc(value) || std::abs(value) > 1 << 20) return std::nullopt;
    return Bounds{static_cast<int64_t>(value), static_cast<int64_t>(value)};
  }
  if (expr->op == Op::Cast) return bounds_of(expr->args[0]);
  const bool divides = !is_real && (expr->op == Op::Divide || expr->op == Op::Modulo);
  if (!divides && expr->op != Op::Add && expr->op != Op::Subtract && expr->op != Op::Select)
    return std::nullopt;
  const auto b = bounds_of(expr->args.back());
  if (!b || (divides && b->low < 1)) return std::nullopt;
  if (expr->op == Op::Modulo) return Bounds{0, b->high - 1};
  const auto a = bounds_of(expr->args.end()[-2]);
  if (!a) return std::nullopt;
  if (divides)
    return Bounds{a->low < 0 ? a->low / b->low - 1 : 0, std::max<int64_t>(a->high / b->low, 0)};
  if (expr->op == Op::Add) return Bounds{a->low + b->low, a->high + b->high};
  if (expr->op == Op::Subtract) return Bounds{a->low - b->high, a->high - b->low};
  return Bounds{std::min(a->low, b->low), std::max(a->high, b->high)};
}

/// Nothing unless `expr` is a small whole number.
std::optional<Bounds> bounds_of(const ExprPtr& expr) {
  const auto bounds = exact_bounds_of(expr);
  if (bounds && bounds->fits(expr->type)) return bounds;
  if (!is_narrow(expr->type)) return std::nullopt;
  return Bounds{static_cast<int64_t>(lowest_of(expr->type)),
                static_cast<int64_t>(highest_of(expr->type))};
}

ExprPtr simplified(const ExprPtr& expr) {
  if (expr->op == Op::RoundToBFloat16 || expr->op == Op::RoundToFloat16) {
    const int64_t most = expr->op == Op::RoundToBFloat16 ? 256 : 2048;
    const auto bounds = bounds_of(expr->args[0]);
    return bounds && bounds->is_within(-most, most) ? expr->args[0] : expr;
  }
  if (expr->op != Op::Cast || !is_narrow(expr->args[0]->type)) return expr;
  const ExprPtr& narrow = expr->args[0];
  const auto widened = [&](const ExprPtr& x) { return simplified(make_cast(x, expr->type)); };
  if (narrow->op == Op::Select && bytes_of(expr->type) >= 4) {
    return make_operation(Op::Select,
                          {narrow->args[0], widened(narrow->args[1]), widened(narrow->args[2])});
  }
  if (narrow->op == Op::Add || narrow->op == Op::Subtract) {
    const auto bounds = exact_bounds_of(narrow);
    if (!bounds || !bounds->fits(narrow->type)) return expr;
    std::vector<ExprPtr> args = narrow->args;
    for (ExprPtr& arg : args) arg = simplified(make_cast(arg, ScalarType::Int32));
    return make_cast(make_operation(narrow->op, std::move(args)), expr->type);
  }
  if (narrow->op != Op::Cast || !is_integer(narrow->args[0]->type)) return expr;
  const auto bounds = bounds_of(narrow->args[0]);
  return bounds && bounds->fits(narrow->type) ? widened(narrow->args[0]) : expr;
}

}  // namespace

Kernel without_exact_conversions(Kernel kernel) {
  for (Statement& statement : kernel.statements)
    statement.value = rewrite(statement.value, simplified);
  return kernel;
}

}  // namespace tuneyard::cpu
