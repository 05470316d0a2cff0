// The language's functions in generated C. The polynomials and their quotients are minimax fits
// over the stated ranges; tests/kernels/math_test.cc holds each function to the interpreter's
// bound.
#include <map>

#include "ir/functions.h"
#include "kernels/cpu/c_library.h"
#include "support/text.h"

namespace tuneyard::cpu {
namespace {

/// Statements that leave in `p` the polynomial in `variable`, highest coefficient first.
std::string horner(std::string_view variable,
                   std::initializer_list<std::string_view> coefficients) {
  std::string text;
  for (const std::string_view coefficient : coefficients) {
    text += text.empty()
                ? fmt::format("  p = @splat({}f);\n", coefficient)
                : fmt::format("  p = @multiply_add(p, {}, @splat({}f));\n", variable, coefficient);
  }
  return text;
}

// x = n ln 2 + r, with |r| <= ln 2 / 2.
std::string vector_exp() {
  return R"(  $V p;
  a = @lesser(@splat(89.0f), @greater(@splat(-105.0f), a));
  $V shifted = @multiply_add(a, @splat(1.44269504f), @splat(0x1.8p23f));
  $V n = shifted - 0x1.8p23f;
  $V r = @multiply_add(n, @splat(-0x1.62e4p-1f), a);
  r = @multiply_add(n, @splat(-1.42860682e-6f), r);
)" +
         horner("r", {"0.00138145592", "0.0083687352", "0.041668389", "0.166665211", "0.49999994",
                      "1.0", "1.0"}) +
         "  return @times_power_of_2(p, n);\n";
}

// 2^a for a <= 0, as 2^n 2^r with |r| <= 1/2. The sum that rounds to n leaves its exponent's bits.
std::string vector_weight() {
  return R"(  $V p;
  a = @greater(@splat(-127.0f), a);
  $V shifted = a + (0x1.8p23f + 127), r = a - (shifted - (0x1.8p23f + 127));
)" +
         horner("r", {"0.00132647273", "0.00967151299", "0.0555073358", "0.240222424",
                      "0.693147004", "1.0"}) +
         "  return p * ($V)(($I)shifted << 23);\n";
}

// x = 2^e (1 + f), with |f| <= 1/3.
std::string vector_log() {
  return R"(  $V p;
  $I tiny = a < 0x1p-126f;
  $I bits = ($I)@blend(tiny, a * 0x1p23f, a), e = (bits - 0x3f2aaaab) >> 23;
  $V f = ($V)(bits - (e << 23)) - 1.0f;
)" +
         horner("f", {"-0.129489571", "0.14004758", "-0.121671557", "0.140011609", "-0.166823059",
                      "0.20010747", "-0.249997169", "0.333332092", "-0.5"}) +
         R"(  p = @multiply_add(p * f, f, f);
  p = @multiply_add(__builtin_convertvector(e - (tiny & 23), $V), @splat(0.693147181f), p);
  p = @blend(a < __builtin_inff(), p, a);
  p = @blend(a == 0.0f, @splat(-__builtin_inff()), p);
  return @blend(a < 0.0f, @splat(__builtin_nanf("")), p);
)";
}

/// a P(a²) / Q(a²), for an odd function that tends to 1. At `end` the quotient has passed that.
std::string odd_quotient(std::string_view end, std::initializer_list<std::string_view> numerator,
                         std::initializer_list<std::string_view> denominator) {
  return fmt::format("  a = @lesser(@splat({0}f), @greater(@splat(-{0}f), a));\n", end) +
         "  $V p, s = a * a;\n" + horner("s", numerator) + "  a *= p;\n" +
         horner("s", denominator) +
         "  return @lesser(@splat(1.0f), @greater(@splat(-1.0f), a / p));\n";
}

// Fitted up to 9.
std::string vector_tanh() {
  return odd_quotient("10.0",
                      {"1.33546276e-08", "2.06090554e-05", "0.00349558634", "0.133810237", "1.0"},
                      {"7.7765435e-07", "0.000328563183", "0.0258769747", "0.467143387", "1.0"});
}

// Fitted up to 3.92.
std::string vector_erf() {
  return odd_quotient(
      "4.1",
      {"2.05008337e-06", "0.000284883979", "0.00376566057", "0.0527488589", "0.19040744",
       "1.12837911"},
      {"3.80917409e-05", "0.00116254669", "0.0149693033", "0.114109524", "0.502076924", "1.0"});
}

const std::map<std::string, std::string (*)()> kFloat32Vectors{{"exp", vector_exp},
                                                               {"log", vector_log},
                                                               {"tanh", vector_tanh},
                                                               {"erf", vector_erf},
                                                               {"weight", vector_weight}};

const std::map<std::string, std::string_view> kVectorMath{
    {"fabs", "  return ($V)(($I)a & ~($I)-($V){0});\n"},
    {"copysign", "  return ($V)(($I)@fabs(a) | (($I)b & ($I)-($V){0}));\n"},
};

const std::map<std::string, std::string_view> kForAll{
    {"rsqrt", "  return 1 / @sqrt(a);\n"},
    {"fdivide", "  return a / b;\n"},
};

// What the C library lacks, in float64.
const std::map<std::string, std::string_view> kBeyondLibm{
    {"fmax", "  return a > b || b != b ? a : b;\n"},
    {"fmin", "  return a < b || b != b ? a : b;\n"},
    {"rcbrt", "  return 1 / @cbrt(a);\n"},
    {"rhypot", "  return 1 / @hypot(a, b);\n"},
    {"norm3d", "  return @hypot(@hypot(a, b), c);\n"},
    {"rnorm3d", "  return 1 / @norm3d(a, b, c);\n"},
    {"norm4d", "  return @hypot(@hypot(a, b), @hypot(c, d));\n"},
    {"rnorm4d", "  return 1 / @norm4d(a, b, c, d);\n"},
    {"sinpi", R"(  $V r = @remainder(a, 2);
  if (@fabs(r) > 0.5) r = @copysign(1, r) - r;
  return r == 0 ? @copysign(0, a) : @sin(3.141592653589793 * r);
)"},
    {"cospi", "  return @sin(3.141592653589793 * (0.5 - @fabs(@remainder(a, 2))));\n"},
    // The rounding of -a / sqrt(2) would be magnified in the tail, so its effect is added back.
    {"normcdf", R"(  $V x = -a * 0.7071067811865476;
  if (!(@fabs(a) < 40)) return @erfc(x) / 2;
  $V lost = @fma(-a, 0.7071067811865476, -x) + a * 4.833646656726457e-17;
  return (@erfc(x) - lost * 1.1283791670955126 * @exp(-x * x)) / 2;
)"},
    {"normcdfinv", "  return 0 - 1.4142135623730951 * @erfcinv(2 * a);\n"},
    {"erfcx", R"(  if (a < -27) return __builtin_inf();
  if (a < 10) return @exp(a * a) * (1 + @fma(a, a, -(a * a))) * @erfc(a);
  $V fraction = a;
  for (int k = 24; k > 0; --k) fraction = a + k / 2.0 / fraction;
  return 0.5641895835477563 / fraction;
)"},
    // Newton's method: on erf near 0, and on log(erfc) in the tails.
    {"erfcinv",
     R"(  if (!(a > 0 && a < 2)) return a == 0 ? __builtin_inf() : a == 2 ? -__builtin_inf() : __builtin_nan("");
  if (a > 0.5 && a < 1.5) return @erf_near_zero(1 - a);
  $V tail = @log(a < 1 ? a : 2 - a), x = @sqrt(-tail);
  for (int k = 0; k < 8; ++k) x += (@log(@erfcx(x)) - x * x - tail) * @erfcx(x) * 0.886226925452758;
  return a < 1 ? x : -x;
)"},
    {"erfinv",
     "  return @fabs(a) < 0.5 ? @erf_near_zero(a) : @copysign(@erfcinv(1 - @fabs(a)), a);\n"},
    {"erf_near_zero", R"(  $V x = a * 0.886226925452758;
  for (int k = 0; k < 6; ++k) x -= (@erf(x) - a) * @exp(x * x) * 0.886226925452758;
  return @copysign(x, a);
)"},
    {"cyl_bessel_i0", "  return @bessel_series(@fabs(a), 0);\n"},
    {"cyl_bessel_i1", "  return @copysign(@bessel_series(@fabs(a), 1), a);\n"},
    {"bessel_series", R"(  if (!(a < 800)) return a * __builtin_inf();
  long double term = b == 0 ? 1 : a / 2.0L, sum = term;
  for (int k = 1; term > sum * 1e-20L; ++k) sum += term *= a / 2.0L * a / 2.0L / (k * (k + b));
  return sum;
)"},
};

/// Of two vectors. Where either has a NaN, `lesser` and `greater` give b, as x86's instructions do;
/// `min` and `max` give the NaN; and `fmin` and `fmax` give the other one.
std::optional<std::string> extreme(const std::string& name, nest::RegisterType type,
                                   const Isa& isa) {
  const bool is_plain = name == "lesser" || name == "greater";
  const bool is_least = name == "lesser" || name.ends_with("min");
  const std::string instruction = is_least ? "min" : "max";
  if (!is_plain && name != instruction && name != "f" + instruction) return std::nullopt;
  const std::string watched = name.starts_with('f') ? "b" : "a";
  std::string builtin;
  if (is_float(type.type) && is_plain) {
    builtin = x86_builtin(instruction, type, isa, "a, b", "a, -1, 4");
  } else if (is_float(type.type) && type.lanes * bytes_of(type.type) == 64) {
    constexpr int kOrdered = 7;
    const std::string is_number =
        x86_builtin("cmp", type, isa, fmt::format("{0}, {0}, {1}", watched, kOrdered), "-1, 4");
    builtin = x86_builtin(instruction, type, isa, "a, b", fmt::format("a, {}, 4", is_number));
  }
  const std::string portable =
      is_plain ? fmt::format("  return @blend(a {} b, a, b);", is_least ? '<' : '>')
               : fmt::format("  return @blend({0} != {0}, a, @{1}(a, b));", watched,
                             is_least ? "lesser" : "greater");
  return "INLINE $V $SELF($V a, $V b) {\n" + first_available({builtin}, portable) + "}";
}

std::optional<std::string> vector_body(const std::string& name, nest::RegisterType type,
                                       const Isa& isa) {
  if (const auto found = kVectorMath.find(name); found != kVectorMath.end())
    return std::string(found->second);
  if (type.type == ScalarType::Float32 && kFloat32Vectors.contains(name))
    return kFloat32Vectors.at(name)();
  if (name == "fma" && isa.name != "sse2") return "  return @multiply_add(a, b, c);\n";
  if (name == "times_power_of_2") {
    // b is whole. Scaling in two steps reaches both infinity and the subnormals.
    return first_available(
        {type.lanes == 16 ? x86_builtin("scalef", type, isa, "a, b", "a, -1, 4") : ""},
        R"(  $I k = ($I)(b + 0x1.8p23f) - 0x4b400000, half = k >> 1;
  return a * ($V)((half + 127) << 23) * ($V)((k - half + 127) << 23);)");
  }
  if (name != "sqrt") return std::nullopt;
  const std::string neon = fmt::format("__builtin_aarch64_sqrtv{}{}f(a)", type.lanes,
                                       type.type == ScalarType::Float32 ? 's' : 'd');
  return first_available(
      {"__builtin_elementwise_sqrt(a)", x86_builtin("sqrt", type, isa, "a", "a, -1, 4"),
       isa.name == "neon" ? neon : ""},
      "  for (int l = 0; l < $N; ++l) a[l] = @sqrt.T(a[l]);\n  return a;");
}

}  // namespace

std::optional<std::string> math_snippet(const std::string& name, nest::RegisterType type,
                                        const Isa& isa) {
  const auto id = function_named(name);
  const int helper_arity = name == "bessel_series" || name == "times_power_of_2" ? 2 : 1;
  const int arity = id ? functions()[*id].arity : helper_arity;
  const std::string arguments = std::string("a, b, c, d").substr(0, 3 * arity - 2);
  const std::string parameters = "$V " + replace_all(arguments, ", ", ", $V ");
  const bool single = type.type == ScalarType::Float32;
  const bool is_large = type.lanes == 1 && kBeyondLibm.contains(name) && !name.starts_with("fm");
  const auto function = [&](std::string_view body) {
    return fmt::format("{} $V $SELF({}) {{\n{}}}", is_large ? "static" : "INLINE", parameters,
                       body);
  };

  if (const auto found = kForAll.find(name); found != kForAll.end()) return function(found->second);
  if (type.lanes > 1) {
    if (auto text = extreme(name, type, isa)) return text;
    const auto body = vector_body(name, type, isa);
    return body ? std::optional(function(*body)) : std::nullopt;
  }
  if (single && kFloat32Vectors.contains(name))
    return function(fmt::format("  return @{}.Q(@splat.Q(a))[0];\n", name));
  // The C library's float32 Bessel and gamma functions are too loose.
  const bool is_loose =
      name.ends_with("gamma") || (id && functions()[*id].accuracy == Function::Accuracy::Absolute);
  if (single && (is_large || is_loose))
    return function(fmt::format("  return @{}.D({});\n", name, arguments));
  if (const auto found = kBeyondLibm.find(name); found != kBeyondLibm.end())
    return function(found->second);
  const std::string symbol = name + (single ? "f" : "");
  return fmt::format("$V {}({});\n", symbol, parameters) +
         function(fmt::format("  return {}({});\n", symbol, arguments));
}

}  // namespace tuneyard::cpu
