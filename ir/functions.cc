#include "ir/functions.h"

#include <cmath>
#include <limits>
#include <numbers>

namespace tuneyard {
namespace {

using Real = long double;
using Args = const FunctionArguments&;
using enum Function::Accuracy;

constexpr Real kPi = std::numbers::pi_v<Real>;
constexpr Real kRoot2 = std::numbers::sqrt2_v<Real>;
constexpr Real kRealInfinity = std::numeric_limits<Real>::infinity();
constexpr Real kNaN = std::numeric_limits<Real>::quiet_NaN();

/// For exact functions, whose float64 result would be rounded twice by way of a long double.
double plain(Real x) { return static_cast<double>(x); }

Real sin_pi(Real x) {
  const Real nearest = std::round(x);
  if (x == nearest && std::isfinite(x)) return std::copysign(0.0L, x);
  return std::sin(kPi * (x - nearest)) * (std::fmod(nearest, 2) == 0 ? 1 : -1);
}

Real cos_pi(Real x) { return sin_pi(0.5L - std::fmod(std::fabs(x), 2)) + 0.0L; }

Real bessel_i(int order, Real x) {
  constexpr Real kOverflowsFloat64 = 800;
  const Real size =
      std::fabs(x) > kOverflowsFloat64 ? kRealInfinity : std::cyl_bessel_il(order, std::fabs(x));
  return order == 1 ? std::copysign(size, x) : size;
}

// The positive x at which `reached` starts to hold, by bisection on a logarithmic scale.
template <typename Predicate>
Real threshold(Predicate reached) {
  Real low = 1e-340L;
  Real high = 30;
  for (int step = 0; step < 80; ++step) {
    const Real middle = std::sqrt(low * high);
    (reached(middle) ? high : low) = middle;
  }
  return high;
}

Real erfc_inverse(Real y);

Real erf_inverse(Real y) {
  if (y == 0 || std::isnan(y)) return y;
  if (std::fabs(y) > 0.5L) return std::copysign(erfc_inverse(1 - std::fabs(y)), y);
  return std::copysign(threshold([&](Real x) { return std::erf(x) >= std::fabs(y); }), y);
}

Real erfc_inverse(Real y) {
  if (y < 0 || y > 2) return kNaN;
  if (y == 0) return kRealInfinity;
  if (y < 0.5L) return threshold([&](Real x) { return std::erfc(x) <= y; });
  return erf_inverse(1 - y);
}

Real scaled_erfc(Real x) {
  if (x < 25) return std::exp(x * x) * std::erfc(x);
  Real sum = 1;
  Real term = 1;
  for (int k = 1; k < 12; ++k) sum += term *= -(2 * k - 1) / (2 * x * x);
  return sum / (x * std::sqrt(kPi));
}

Real norm(Args x) { return std::hypot(std::hypot(x[0], x[1]), std::hypot(x[2], x[3])); }

constexpr auto kFunctions = std::to_array<Function>({
    {"acos", 1, Relative, [](Args x) { return std::acos(x[0]); }},
    {"acosh", 1, Relative, [](Args x) { return std::acosh(x[0]); }},
    {"asin", 1, Relative, [](Args x) { return std::asin(x[0]); }},
    {"asinh", 1, Relative, [](Args x) { return std::asinh(x[0]); }},
    {"atan", 1, Relative, [](Args x) { return std::atan(x[0]); }},
    {"atanh", 1, Relative, [](Args x) { return std::atanh(x[0]); }},
    {"cbrt", 1, Relative, [](Args x) { return std::cbrt(x[0]); }},
    {"ceil", 1, Exact, [](Args x) { return std::ceil(x[0]); }},
    {"cos", 1, Relative, [](Args x) { return std::cos(x[0]); }},
    {"cosh", 1, Relative, [](Args x) { return std::cosh(x[0]); }},
    {"cospi", 1, Relative, [](Args x) { return cos_pi(x[0]); }},
    {"cyl_bessel_i0", 1, Relative, [](Args x) { return bessel_i(0, x[0]); }},
    {"cyl_bessel_i1", 1, Relative, [](Args x) { return bessel_i(1, x[0]); }},
    {"erf", 1, Relative, [](Args x) { return std::erf(x[0]); }},
    {"erfc", 1, Relative, [](Args x) { return std::erfc(x[0]); }},
    {"erfcinv", 1, Relative, [](Args x) { return erfc_inverse(x[0]); }},
    {"erfcx", 1, Relative, [](Args x) { return scaled_erfc(x[0]); }},
    {"erfinv", 1, Relative, [](Args x) { return erf_inverse(x[0]); }},
    {"exp", 1, Relative, [](Args x) { return std::exp(x[0]); }},
    {"exp10", 1, Relative, [](Args x) { return std::pow(10.0L, x[0]); }},
    {"exp2", 1, Relative, [](Args x) { return std::exp2(x[0]); }},
    {"expm1", 1, Relative, [](Args x) { return std::expm1(x[0]); }},
    {"fabs", 1, Exact, [](Args x) { return std::fabs(x[0]); }},
    {"floor", 1, Exact, [](Args x) { return std::floor(x[0]); }},
    {"j0", 1, Absolute, [](Args x) { return j0l(x[0]); }},
    {"j1", 1, Absolute, [](Args x) { return j1l(x[0]); }},
    {"lgamma", 1, Absolute, [](Args x) { return std::lgamma(x[0]); }},
    {"log", 1, Relative, [](Args x) { return std::log(x[0]); }},
    {"log10", 1, Relative, [](Args x) { return std::log10(x[0]); }},
    {"log1p", 1, Relative, [](Args x) { return std::log1p(x[0]); }},
    {"log2", 1, Relative, [](Args x) { return std::log2(x[0]); }},
    {"logb", 1, Exact, [](Args x) { return std::logb(x[0]); }},
    {"normcdf", 1, Relative, [](Args x) { return std::erfc(-x[0] / kRoot2) / 2; }},
    {"normcdfinv", 1, Relative, [](Args x) { return 0 - kRoot2 * erfc_inverse(2 * x[0]); }},
    {"rcbrt", 1, Relative, [](Args x) { return 1 / std::cbrt(x[0]); }},
    {"round", 1, Exact, [](Args x) { return std::round(x[0]); }},
    {"rsqrt", 1, Relative, [](Args x) { return 1 / std::sqrt(x[0]); }},
    {"sin", 1, Relative, [](Args x) { return std::sin(x[0]); }},
    {"sinh", 1, Relative, [](Args x) { return std::sinh(x[0]); }},
    {"sinpi", 1, Relative, [](Args x) { return sin_pi(x[0]); }},
    {"sqrt", 1, Exact, [](Args x) -> Real { return std::sqrt(plain(x[0])); }},
    {"tan", 1, Relative, [](Args x) { return std::tan(x[0]); }},
    {"tanh", 1, Relative, [](Args x) { return std::tanh(x[0]); }},
    {"tgamma", 1, Relative, [](Args x) { return std::tgamma(x[0]); }},
    {"trunc", 1, Exact, [](Args x) { return std::trunc(x[0]); }},
    {"y0", 1, Absolute, [](Args x) { return y0l(x[0]); }},
    {"y1", 1, Absolute, [](Args x) { return y1l(x[0]); }},
    {"atan2", 2, Relative, [](Args x) { return std::atan2(x[0], x[1]); }},
    {"copysign", 2, Exact, [](Args x) { return std::copysign(x[0], x[1]); }},
    {"fdim", 2, Exact, [](Args x) -> Real { return std::fdim(plain(x[0]), plain(x[1])); }},
    {"fdivide", 2, Exact, [](Args x) -> Real { return plain(x[0]) / plain(x[1]); }},
    {"fmax", 2, Exact, [](Args x) { return std::fmax(x[0], x[1]); }},
    {"fmin", 2, Exact, [](Args x) { return std::fmin(x[0], x[1]); }},
    {"fmod", 2, Exact, [](Args x) { return std::fmod(x[0], x[1]); }},
    {"hypot", 2, Relative, norm},
    // The step depends on the type, so the interpreter takes it itself.
    {"nextafter", 2, Exact, [](Args x) { return x[0]; }},
    {"pow", 2, Relative, [](Args x) { return std::pow(x[0], x[1]); }},
    {"remainder", 2, Exact, [](Args x) { return std::remainder(x[0], x[1]); }},
    {"rhypot", 2, Relative, [](Args x) { return 1 / norm(x); }},
    {"fma", 3, Relative, [](Args x) { return std::fma(x[0], x[1], x[2]); }},
    {"norm3d", 3, Relative, norm},
    {"rnorm3d", 3, Relative, [](Args x) { return 1 / norm(x); }},
    {"norm4d", 4, Relative, norm},
    {"rnorm4d", 4, Relative, [](Args x) { return 1 / norm(x); }},
    {"tf32", 1, Exact, [](Args x) { return x[0]; }},
});

}  // namespace

std::span<const Function> functions() { return kFunctions; }

bool is_call(const Expr& expr, std::string_view name) {
  return expr.op == Op::Call && kFunctions[expr.id].name == name;
}

std::optional<double> constant_value(const ExprPtr& expr) {
  if (expr->indices != 0 || !is_float(expr->type)) return std::nullopt;
  const ExprPtr folded = rewrite(expr, [](const ExprPtr& node) {
    if (node->op != Op::Call) return node;
    FunctionArguments values{};
    for (size_t i = 0; i < node->args.size(); ++i) {
      if (node->args[i]->op != Op::Constant) return node;
      values[i] = node->args[i]->value.real;
    }
    const double value = plain(kFunctions[node->id].reference(values));
    return make_constant(node->type, {.real = round_to(value, node->type)});
  });
  return folded->op == Op::Constant ? std::optional(folded->value.real) : std::nullopt;
}

std::optional<int> function_named(std::string_view name) {
  for (size_t id = 0; id < kFunctions.size(); ++id) {
    if (kFunctions[id].name == name) return static_cast<int>(id);
  }
  return std::nullopt;
}

}  // namespace tuneyard
