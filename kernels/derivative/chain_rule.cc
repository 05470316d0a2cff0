#include "kernels/derivative/chain_rule.h"

#include <algorithm>
#include <map>

#include "ir/functions.h"
#include "ir/limits.h"
#include "kernels/derivative/text.h"
#include "support/error.h"
#include "support/text.h"

namespace tuneyard::derivative {
namespace {

using Slopes = std::vector<std::string_view>;

/// By argument. $0 to $3 are the arguments, and $R the result. An empty one is 0.
const std::map<std::string_view, Slopes> kSlopes{
    {"acos", {"-rsqrt(1 - $0 * $0)"}},
    {"acosh", {"rsqrt($0 * $0 - 1)"}},
    {"asin", {"rsqrt(1 - $0 * $0)"}},
    {"asinh", {"rhypot($0, 1)"}},
    {"atan", {"1 / (1 + $0 * $0)"}},
    {"atanh", {"1 / (1 - $0 * $0)"}},
    {"cbrt", {"1 / (3 * $R * $R)"}},
    {"ceil", {""}},
    {"cos", {"-sin($0)"}},
    {"cosh", {"sinh($0)"}},
    {"cospi", {"sinpi($0) * -3.141592653589793"}},
    {"cyl_bessel_i0", {"cyl_bessel_i1($0)"}},
    {"cyl_bessel_i1", {"$0 == 0 ? 0.5 : cyl_bessel_i0($0) - $R / $0"}},
    {"erf", {"exp(-$0 * $0) * 1.1283791670955126"}},
    {"erfc", {"exp(-$0 * $0) * -1.1283791670955126"}},
    {"erfcinv", {"exp($R * $R) * -0.886226925452758"}},
    {"erfcx", {"2 * $0 * $R - 1.1283791670955126"}},
    {"erfinv", {"exp($R * $R) * 0.886226925452758"}},
    {"exp", {"$R"}},
    {"exp10", {"$R * 2.302585092994046"}},
    {"exp2", {"$R * 0.6931471805599453"}},
    {"expm1", {"exp($0)"}},
    {"fabs", {"($0 > 0) - ($0 < 0)"}},
    {"floor", {""}},
    {"j0", {"-j1($0)"}},
    {"j1", {"$0 == 0 ? 0.5 : j0($0) - $R / $0"}},
    {"log", {"1 / $0"}},
    {"log10", {"0.4342944819032518 / $0"}},
    {"log1p", {"1 / (1 + $0)"}},
    {"log2", {"1.4426950408889634 / $0"}},
    {"logb", {""}},
    {"normcdf", {"exp($0 * $0 * -0.5) * 0.3989422804014327"}},
    {"normcdfinv", {"exp($R * $R * 0.5) * 2.5066282746310002"}},
    {"rcbrt", {"$R / (-3 * $0)"}},
    {"round", {""}},
    {"rsqrt", {"$R / (-2 * $0)"}},
    {"sin", {"cos($0)"}},
    {"sinh", {"cosh($0)"}},
    {"sinpi", {"cospi($0) * 3.141592653589793"}},
    {"sqrt", {"0.5 / $R"}},
    {"tan", {"1 + $R * $R"}},
    {"tanh", {"1 - $R * $R"}},
    {"tf32", {"1"}},
    {"trunc", {""}},
    {"y0", {"-y1($0)"}},
    {"y1", {"y0($0) - $R / $0"}},
    {"atan2", {"$1 / ($0 * $0 + $1 * $1)", "-$0 / ($0 * $0 + $1 * $1)"}},
    {"copysign", {"$0 == 0 ? 0 : $R / $0", ""}},
    {"fdim", {"$0 > $1 ? 1 : 0", "$0 > $1 ? -1 : 0"}},
    {"fdivide", {"1 / $1", "-$R / $1"}},
    {"fmax", {"$0 >= $1 || $1 != $1 ? 1 : 0", "$0 >= $1 || $1 != $1 ? 0 : 1"}},
    {"fmin", {"$0 <= $1 || $1 != $1 ? 1 : 0", "$0 <= $1 || $1 != $1 ? 0 : 1"}},
    {"fmod", {"1", "round(($R - $0) / $1)"}},
    {"hypot", {"$0 / $R", "$1 / $R"}},
    {"nextafter", {"1", ""}},
    {"pow", {"$1 == 0 ? 0 : $1 * pow($0, $1 - 1)", "$0 == 0 && $1 >= 0 ? 0 : $R * log($0)"}},
    {"remainder", {"1", "round(($R - $0) / $1)"}},
    {"rhypot", {"-$0 * $R * $R * $R", "-$1 * $R * $R * $R"}},
    {"fma", {"$1", "$0", "1"}},
    {"norm3d", {"$0 / $R", "$1 / $R", "$2 / $R"}},
    {"rnorm3d", {"-$0 * $R * $R * $R", "-$1 * $R * $R * $R", "-$2 * $R * $R * $R"}},
    {"norm4d", {"$0 / $R", "$1 / $R", "$2 / $R", "$3 / $R"}},
    {"rnorm4d",
     {"-$0 * $R * $R * $R", "-$1 * $R * $R * $R", "-$2 * $R * $R * $R", "-$3 * $R * $R * $R"}},
};

Slopes slopes_of(const Expr& expr) {
  switch (expr.op) {
    case Op::Negate: return {"-1"};
    case Op::Add: return {"1", "1"};
    case Op::Subtract: return {"1", "-1"};
    case Op::Multiply: return {"$1", "$0"};
    case Op::Divide: return {"1 / $1", "-$R / $1"};
    case Op::Modulo: return {"1", "round(($R - $0) / $1)"};
    case Op::Min: return {"$0 == $1 ? 0.5 : $0 > $1 ? 0 : 1", "$0 == $1 ? 0.5 : $0 < $1 ? 0 : 1"};
    case Op::Max: return {"$0 == $1 ? 0.5 : $0 < $1 ? 0 : 1", "$0 == $1 ? 0.5 : $0 > $1 ? 0 : 1"};
    case Op::Call: break;
    default: return {"1"};  // It converts.
  }
  const std::string_view name = functions()[expr.id].name;
  const auto found = kSlopes.find(name);
  if (found == kSlopes.end()) throw InputError("{} has no derivative in the kernel language", name);
  return found->second;
}

std::string times(const std::string& seed, std::string_view slope, const ExprPtr& expr) {
  if (slope == "1") return seed;
  if (slope == "-1") return fmt::format("(-{})", seed);
  std::string text = replace_all(std::string(slope), "$R", text_of(expr));
  for (size_t i = 0; i < expr->args.size(); ++i)
    text = replace_all(text, fmt::format("${}", i), text_of(expr->args[i]));
  return fmt::format("({} * ({}))", seed, text);
}

class ChainRule {
 public:
  explicit ChainRule(const std::vector<bool>& is_active) : is_active_(is_active) {}

  void follow(const ExprPtr& expr, const std::string& seed, const ExprPtr& guard) {
    if (!depends_on(expr, is_active_)) return;
    written_ += std::ssize(seed);
    if (written_ > kMostWritten)
      throw InputError("a statement's derivative would be too long; split the statement");
    if (expr->op == Op::Read) return add({expr, guard, seed});
    if (expr->op == Op::Select) {
      const auto under = [&](const ExprPtr& condition) {
        return guard ? make_operation(Op::And, {guard, condition}) : condition;
      };
      follow(expr->args[1], seed, under(expr->args[0]));
      follow(expr->args[2], seed, under(make_operation(Op::Not, {expr->args[0]})));
      return;
    }
    const Slopes slopes = slopes_of(*expr);
    for (size_t i = 0; i < slopes.size(); ++i) {
      if (!slopes[i].empty() && depends_on(expr->args[i], is_active_))
        follow(expr->args[i], times(seed, slopes[i], expr), guard);
    }
  }

  std::vector<Share> shares;

 private:
  static constexpr int64_t kMostWritten = 32 * kMaxSourceBytes;

  void add(Share share) {
    for (Share& known : shares) {
      const bool has_same_guard =
          known.guard && share.guard ? same(known.guard, share.guard) : known.guard == share.guard;
      if (!has_same_guard || !same(known.read, share.read)) continue;
      known.text = fmt::format("({} + {})", known.text, share.text);
      return;
    }
    shares.push_back(std::move(share));
  }

  const std::vector<bool>& is_active_;
  int64_t written_ = 0;
};

}  // namespace

bool depends_on(const ExprPtr& expr, const std::vector<bool>& is_active) {
  if (!is_float(expr->type)) return false;
  if (expr->op == Op::Read) return is_active[expr->id];
  return std::ranges::any_of(expr->args,
                             [&](const ExprPtr& arg) { return depends_on(arg, is_active); });
}

std::vector<Share> shares_of(const ExprPtr& value, const std::string& seed,
                             const std::vector<bool>& is_active) {
  ChainRule rule(is_active);
  rule.follow(value, seed, nullptr);
  return std::move(rule.shares);
}

}  // namespace tuneyard::derivative
