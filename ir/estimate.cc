#include "ir/estimate.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "ir/functions.h"

namespace tuneyard {
namespace {

/// The rounding of one operation, relative to its result.
double unit_roundoff(ScalarType type) { return type == ScalarType::Float64 ? 0x1p-53 : 0x1p-24; }
double smallest_normal(ScalarType type) {
  return type == ScalarType::Float64 ? 0x1p-1022 : 0x1p-126;
}
double largest(ScalarType type) {
  return type == ScalarType::Float64 ? std::numeric_limits<double>::max()
                                     : std::numeric_limits<float>::max();
}

/// How many roundings a library function may be off by.
constexpr double kFunctionRoundings = 16;

bool identical(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }
bool is_whole(const Estimate& e) {
  return e.error == 0 && !e.rounded_product && e.value.real == std::trunc(e.value.real);
}

/// Either may be their minimum or maximum, which a tiny error passes on to whatever could tell.
bool are_opposite_zeros(const Estimate& a, const Estimate& b) {
  return a.value.real == 0 && b.value.real == 0 &&
         std::signbit(a.value.real) != std::signbit(b.value.real);
}

void add_roundings(Estimate& estimate, double roundings, ScalarType type) {
  estimate.error +=
      roundings * unit_roundoff(type) * std::fabs(estimate.value.real) + smallest_normal(type);
}

Estimate settle(Estimate estimate) {
  if (!std::isfinite(estimate.value.real)) {
    estimate.error = 0;
  } else if (!std::isfinite(estimate.error)) {
    estimate = {estimate.value, 0, true};
  }
  return estimate;
}

/// `function` at `args`, with the error found by moving each argument to the ends of its bound.
template <typename Callable>
Estimate by_perturbation(std::span<const Estimate> args, Callable function) {
  FunctionArguments point{};
  for (size_t i = 0; i < args.size(); ++i) point[i] = args[i].value.real;
  Estimate result{{.real = function(point)}};
  for (size_t i = 0; i < args.size(); ++i) {
    result.fragile = result.fragile || args[i].fragile;
    if (args[i].error == 0) continue;
    double worst = 0;
    for (const double step : {-args[i].error, args[i].error}) {
      FunctionArguments moved = point;
      moved[i] += step;
      const double other = function(moved);
      if (identical(other, result.value.real)) continue;
      const double distance = std::fabs(other - result.value.real);
      result.fragile = result.fragile || !std::isfinite(distance);
      worst = std::max(worst, distance);
    }
    result.error += worst;
  }
  return settle(result);
}

Estimate estimate_call(const Expr& expr, std::span<const Estimate> args) {
  const Function& function = functions()[expr.id];
  const bool single = expr.type == ScalarType::Float32;
  Estimate result = by_perturbation(args, [&](const FunctionArguments& x) -> double {
    if (function.name == "nextafter") {
      if (single) return std::nextafter(static_cast<float>(x[0]), static_cast<float>(x[1]));
      return std::nextafter(static_cast<double>(x[0]), static_cast<double>(x[1]));
    }
    const long double exact = function.reference(x);
    return single ? static_cast<float>(exact) : static_cast<double>(exact);
  });
  // The ends of a bound say little of what a function does between them, once they are far apart.
  constexpr double kLocal = 0.25;
  for (const Estimate& arg : args) {
    const bool sign_unsure =
        arg.error > 0 && arg.error >= std::fabs(arg.value.real) && result.error > kLocal;
    result.fragile = result.fragile || sign_unsure ||
                     (arg.error > kLocal && function.accuracy != Function::Accuracy::Exact);
  }
  result.error *= 2;
  if ((function.name == "fmin" || function.name == "fmax") && are_opposite_zeros(args[0], args[1]))
    result.error += smallest_normal(expr.type);
  if (function.accuracy != Function::Accuracy::Exact || result.error > 0) {
    add_roundings(result, kFunctionRoundings, expr.type);
  }
  if (function.accuracy == Function::Accuracy::Absolute)
    result.error += kFunctionRoundings * unit_roundoff(expr.type);
  return settle(result);
}

Estimate binary(Op op, ScalarType type, const Estimate& a, const Estimate& b) {
  Estimate result{apply(op, type, a.value, b.value), a.error + b.error, a.fragile || b.fragile};
  const double x = a.value.real;
  const double y = b.value.real;
  result.rounded_product = op == Op::Multiply && std::fma(x, y, -result.value.real) != 0;
  if (result.error == 0) return result;
  const bool close = std::fabs(x - y) <= result.error;
  const auto near_zero = [](const Estimate& e) {
    return e.error > 0 && e.error >= std::fabs(e.value.real);
  };
  if (is_comparison(op)) return {result.value, 0, result.fragile || close};
  switch (op) {
    case Op::Negate: result.error = a.error; return result;
    case Op::Min:
    case Op::Max:
      result.error = close ? std::max(a.error, b.error) : (result.value.real == x ? a : b).error;
      return settle(result);
    case Op::Multiply:
      result.error = std::fabs(x) * b.error + std::fabs(y) * a.error + a.error * b.error;
      result.fragile =
          result.fragile || (std::isinf(x) && near_zero(b)) || (std::isinf(y) && near_zero(a));
      break;
    case Op::Divide:
      result.error = (a.error + std::fabs(result.value.real) * b.error) / (std::fabs(y) - b.error);
      result.fragile = result.fragile || near_zero(b) || (y == 0 && near_zero(a));
      break;
    case Op::Modulo: {
      result.error = a.error + (std::fabs(x / y) + 1) * b.error;
      const double rest = std::fabs(result.value.real);
      result.fragile = result.fragile || near_zero(b) ||
                       std::min(rest, std::fabs(y) - rest) <= result.error + b.error;
      break;
    }
    default: break;
  }
  result.error = std::fabs(result.error);
  add_roundings(result, 2, type);
  return settle(result);
}

Estimate with_tf32_slack(Estimate estimate) {
  // Matrix units cut the last 13 bits off.
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(estimate.value.real));
  if (estimate.error > 0 || (bits & 0x1fff) != 0) {
    estimate.slack += 0x1p-10;
    estimate.least_slack += 0x1p-126;
  }
  return estimate;
}

/// Passes on the origin and the slack of an operation's `args`.
Estimate with_freedoms(Estimate result, const Expr& expr, std::span<const Estimate> args) {
  using enum Estimate::Origin;
  for (size_t i = 0; i < args.size(); ++i) {
    const Estimate& arg = args[i];
    const bool is_factor = expr.op == Op::Multiply || (expr.op == Op::Divide && i == 0);
    result.origin = std::max(result.origin, is_factor ? arg.origin : std::min(arg.origin, Maximum));
    if (!is_factor) continue;
    const double other = std::fabs(args[1 - i].value.real);
    result.slack += arg.slack;
    if (arg.least_slack > 0)
      result.least_slack += arg.least_slack * (expr.op == Op::Divide ? 1 / other : other);
  }
  if (result.origin == Maximum && (is_call(expr, "exp") || is_call(expr, "exp2"))) {
    // Its argument comes in two parts, each with roundings of its own.
    constexpr double kUnderflows = 1100;
    result.origin = Weight;
    result.slack =
        4 * unit_roundoff(expr.type) * (1 + std::fmin(std::fabs(args[0].value.real), kUnderflows));
  }
  return result;
}

}  // namespace

bool Estimate::admits(Scalar actual, ScalarType type) const {
  if (!is_float(type)) return actual.integer == value.integer;
  return identical(actual.real, value.real) || std::fabs(actual.real - value.real) <= error;
}

Estimate either(Estimate taken, const Estimate& other) {
  const double apart = std::fabs(taken.value.real - other.value.real);
  // The subtraction has rounded too.
  taken.error = std::max(taken.error, apart * (1 + 0x1p-50) + other.error);
  taken.fragile = taken.fragile || other.fragile || !std::isfinite(apart);
  return settle(taken);
}

Estimate convert(const Estimate& estimate, ScalarType from, ScalarType to) {
  if (from == to) return estimate;
  Estimate result{convert(estimate.value, from, to), 0, estimate.fragile};
  result.origin = estimate.origin;
  result.slack = estimate.slack;
  result.least_slack = estimate.least_slack;
  // Against a running maximum it is another number that gets rounded. The same rounding twice
  // changes nothing.
  if (is_16_bit_float(to) && estimate.origin == Estimate::Origin::Weight) {
    const double both = to == ScalarType::Float16 ? 0x1p-10 : 0x1p-7;
    if (result.slack < both) result.slack += both;
    if (to == ScalarType::Float16) result.least_slack = std::max(result.least_slack, 0x1p-24);
  }
  if (estimate.error == 0) return result;
  for (const double step : {-estimate.error, estimate.error}) {
    const Scalar other = convert({.real = estimate.value.real + step}, from, to);
    if (!identical(other.real, result.value.real)) {
      result.error = std::max(result.error, std::fabs(other.real - result.value.real));
    }
    result.fragile =
        result.fragile || other.integer != result.value.integer || std::isinf(result.error);
  }
  if (to == ScalarType::Bool && estimate.error >= std::fabs(estimate.value.real))
    result.fragile = true;
  return settle(result);
}

Estimate evaluate_operation(const Expr& expr, std::span<const Estimate> args) {
  const ScalarType operand = expr.args[0]->type;
  switch (expr.op) {
    case Op::Cast: return convert(args[0], operand, expr.type);
    case Op::RoundToFloat16: return convert(args[0], operand, ScalarType::Float16);
    case Op::RoundToBFloat16: return convert(args[0], operand, ScalarType::BFloat16);
    case Op::Call:
      if (is_call(expr, "tf32")) return with_tf32_slack(args[0]);
      return with_freedoms(estimate_call(expr, args), expr, args);
    default: return with_freedoms(binary(expr.op, operand, args.front(), args.back()), expr, args);
  }
}

Reduction::Reduction(Op op, ScalarType type, bool may_truncate)
    : op_(op),
      type_(type),
      may_truncate_(may_truncate),
      running_{identity_of(op, type)},
      total_(running_.value.real),
      magnitude_(total_) {}

void Reduction::add(const Estimate& term) {
  if (!is_float(type_) || op_ == Op::Min || op_ == Op::Max) {
    const bool is_tie = are_opposite_zeros(running_, term);
    running_ = binary(op_, type_, running_, term);
    if (is_tie) running_.error += smallest_normal(type_);
    return;
  }
  const double value = term.value.real;
  running_.fragile = running_.fragile || term.fragile;
  whole_ = whole_ && is_whole(term) && term.slack == 0;
  ++count_;
  if (op_ == Op::Add) {
    total_ += value;
    if (std::isfinite(value)) magnitude_ += std::fabs(value);
    if (may_truncate_ && std::isfinite(total_))
      partial_sums_ += std::fabs(static_cast<double>(total_));
    errors_ += term.error;
    if (const double slack = term.slack * std::fabs(value);
        std::isfinite(slack + term.least_slack)) {
      most_slack_ = std::max(most_slack_, term.slack);
      slacks_ += slack;
      squared_slacks_ += slack * slack;
      least_slacks_ += term.least_slack;
    }
    if (value != 0 && rounds_like_an_earlier_term(value)) ++repeats_;
  } else {
    total_ *= value;
    if (std::isfinite(value)) magnitude_ *= std::max(1.0, std::fabs(value));
    if (term.error > 0) errors_ += term.error / std::fabs(value);
  }
}

bool Reduction::rounds_like_an_earlier_term(double value) {
  // The bound for a short sum allows the worst anyway.
  constexpr double kShort = 16;
  if (count_ < kShort) return false;
  recent_.resize(256);
  const uint64_t slot = (std::bit_cast<uint64_t>(value) * 0x9e3779b97f4a7c15U) >> 56;
  const bool recurs = std::exchange(recent_[slot], value) == value;
  const double step = std::fabs(value - std::exchange(previous_, value));
  return recurs || std::min(step, std::fabs(value)) < unit_roundoff(type_) * magnitude_;
}

Estimate Reduction::result() const {
  if (!is_float(type_) || op_ == Op::Min || op_ == Op::Max) {
    Estimate result = running_;
    if (is_float(type_) && op_ == Op::Max) result.origin = Estimate::Origin::Maximum;
    return result;
  }
  Estimate result = op_ == Op::Add ? sum() : product();
  // Whole numbers that the type holds exactly give the same result in every order.
  if (whole_ && magnitude_ < 1 / unit_roundoff(type_)) result.error = 0;
  result.fragile = result.fragile || running_.fragile || magnitude_ > largest(type_);
  return settle(result);
}

Estimate Reduction::sum() const {
  // Roundings of unrelated terms cancel like a random walk. Those of like terms add up.
  const double roundings = std::min(count_ + 1, 4 * std::sqrt(count_) + repeats_);
  auto error = static_cast<double>(roundings * unit_roundoff(type_) * magnitude_);
  // Truncations all go towards zero, so they never cancel. The coarsest unit, an A100's, can lose
  // half a place of the largest addend on each of 8 terms and a whole one on their sum: 10
  // roundings for 8 terms. That addend is the sum so far, or else one of the 8.
  if (may_truncate_)
    error +=
        unit_roundoff(type_) * (10.0 / 8 * partial_sums_ + 10 * static_cast<double>(magnitude_));
  // What the terms' roundings have in common scales the total, and the rest is a random walk.
  const double scaled = most_slack_ * std::fabs(static_cast<double>(total_));
  error += std::fmin(slacks_, scaled + 3 * std::sqrt(squared_slacks_)) + least_slacks_;
  return {{.real = round_to(static_cast<double>(total_), type_)},
          errors_ + error + smallest_normal(type_)};
}

Estimate Reduction::product() const {
  Estimate result{{.real = round_to(static_cast<double>(total_), type_)}};
  result.error =
      std::fabs(result.value.real) * std::expm1(errors_ + (count_ + 1) * unit_roundoff(type_));
  // A part of the product may underflow before the large factors arrive.
  result.error += static_cast<double>(magnitude_ * smallest_normal(type_));
  return result;
}

}  // namespace tuneyard
