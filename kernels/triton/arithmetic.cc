#include "kernels/triton/arithmetic.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "ir/functions.h"
#include "kernels/spelling.h"
#include "support/text.h"

namespace tuneyard::triton {
namespace {

const std::map<std::string, std::string_view> kHelpers{
    {"greatest", "(a, b):\n    return tl.maximum(a, b, propagate_nan=tl.PropagateNan.ALL)"},
    {"least", "(a, b):\n    return tl.minimum(a, b, propagate_nan=tl.PropagateNan.ALL)"},
    {"weight", R"((x):
    return tl.inline_asm_elementwise("ex2.approx.ftz.f32 $0, $1;", "=f,f", [x], tl.float32, True, 1))"},
    {"widen", R"((x):
    return (x.to(tl.uint16, bitcast=True).to(tl.uint32) << 16).to(tl.float32, bitcast=True))"},
    {"narrow_pairs", R"((x):
    return tl.inline_asm_elementwise("cvt.rn.bf16x2.f32 $0, $2, $1;", "=r,f,f", [x], tl.bfloat16, True, 2))"},
    {"widen_pairs", R"((x):
    return tl.inline_asm_elementwise("shl.b32 $0, $2, 16; and.b32 $1, $2, 0xffff0000;", "=&r,=r,r", [x], tl.int32, True, 2).to(tl.float32, bitcast=True))"},
    {"product", "(a, b):\n    return a * b"},
    {"fmax", "(a, b):\n    return tl.where((a > b) | (b != b), a, b)"},
    {"fmin", "(a, b):\n    return tl.where((a < b) | (b != b), a, b)"},
    {"divide", R"((a, b):
    safe = tl.where((b == 0) | (b == -1), 1, b)
    down = ((a % safe != 0) & ((a < 0) != (b < 0))).to(a.dtype)
    return tl.where(b == 0, 0, tl.where(b == -1, 0 - a, a // safe - down)))"},
    {"modulo", R"((a, b):
    rest = a % tl.where((b == 0) | (b == -1), 1, b)
    return tl.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest))"},
    {"divide_unsigned", "(a, b):\n    return tl.where(b == 0, 0, a // tl.where(b == 0, 1, b))"},
    {"modulo_unsigned", "(a, b):\n    return a % tl.where(b == 0, 1, b)"},
    {"modulo_float", R"((a, b):
    rest = libdevice.fmod(a, b)
    return tl.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest))"},
    {"saturate", R"((x, low, high):
    is_inside = (x > low.to(x.dtype)) & (x < high.to(x.dtype))
    inside = tl.where(is_inside, x, 0.0).to(low.dtype)
    return tl.where(is_inside | (x != x), inside, tl.where(x <= low.to(x.dtype), low, high)))"},
};

std::string float_literal(double value) {
  if (!std::isfinite(value)) return fmt::format("float(\"{}\")", std::isnan(value) ? NAN : value);
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::string dtype_of(ScalarType type) {
  return type == ScalarType::Bool ? "tl.int1" : fmt::format("tl.{}", name_of(type));
}

std::string signature_of(ScalarType type) {
  if (type == ScalarType::BFloat16) return "bf16";
  if (is_float(type)) return fmt::format("fp{}", 8 * bytes_of(type));
  return nest::type_name(nest::stored_type(type));
}

std::string constant_text(ScalarType type, Scalar value, const Shape& shape) {
  const auto full = [&](const std::string& literal, ScalarType held) {
    return fmt::format("tl.full([{}], {}, {})", join(shape), literal, dtype_of(held));
  };
  if (!is_float(type)) return full(fmt::format("{}", widen(value, type)), type);
  // Triton takes every zero for the positive one.
  if (value.real == 0 && std::signbit(value.real)) {
    const ScalarType bits = signed_integer_of(bytes_of(type));
    return fmt::format("{}.to({}, bitcast=True)", full(fmt::format("{}", lowest_of(bits)), bits),
                       dtype_of(type));
  }
  return full(float_literal(value.real), type);
}

bool has_function(std::string_view name, const gpu::Target& target) {
  static const std::vector<std::string> not_for_amd = split(
      "cbrt cospi erfcinv exp10 fdim logb norm3d norm4d normcdf normcdfinv rcbrt remainder rhypot "
      "rnorm3d rnorm4d sinpi tgamma",
      ' ');
  return target.is_nvidia() || std::ranges::count(not_for_amd, name) == 0;
}

std::string Arithmetic::helper(const std::string& name, const std::vector<std::string>& args) {
  used_.insert(name);
  return fmt::format("{}({})", name, join(args));
}

std::string Arithmetic::operate(Op op, ScalarType type, const std::vector<std::string>& args) {
  const std::string& a = args.front();
  const std::string& b = args.back();
  if (type == ScalarType::Bool && op != Op::Not && op != Op::And && op != Op::Or) {
    std::vector<std::string> wide = args;
    for (std::string& each : wide) each += ".to(tl.int32)";
    const std::string result = operate(op, ScalarType::Int32, wide);
    return is_comparison(op) ? result : fmt::format("({}) != 0", result);
  }
  const std::string kind = is_signed_integer(type) ? "" : is_float(type) ? "_float" : "_unsigned";
  switch (op) {
    // Triton's own subtracts from 0, which loses the sign of a zero.
    case Op::Negate: return is_float(type) ? a + " * -1.0" : "0 - " + a;
    case Op::Not: return "~" + a;
    case Op::Min: return helper("least", args);
    case Op::Max: return helper("greatest", args);
    case Op::Modulo: return helper("modulo" + kind, args);
    case Op::Divide:
      if (type == ScalarType::Float32) return fmt::format("tl.div_rn({}, {})", a, b);
      return is_float(type) ? a + " / " + b : helper("divide" + kind, args);
    default: return fmt::format("{} {} {}", a, nest::symbol_of(op), b);
  }
}

std::string Arithmetic::cast(const std::string& value, ScalarType from, ScalarType to,
                             bool has_several) {
  if (to == ScalarType::Bool) return value + " != 0";
  // Triton's own rounding of a value that is then widened takes the unit of the exponentials.
  if (is_nvidia_ && has_several) {
    if (from == ScalarType::BFloat16) return helper("widen_pairs", {value});
    if (from == ScalarType::Float32 && to == ScalarType::BFloat16)
      return helper("narrow_pairs", {value});
  }
  // LLVM takes a bfloat16 to fit a float16, and would do arithmetic in that if its result is one.
  if (from == ScalarType::BFloat16 && has_float16_) return helper("widen", {value});
  if (!is_float(from) || is_float(to)) return fmt::format("{}.to({})", value, dtype_of(to));
  return helper("saturate", {value, constant_text(to, wrap(lowest_of(to), to)),
                             constant_text(to, wrap(highest_of(to), to))});
}

std::string Arithmetic::call(std::string_view function, ScalarType type,
                             const std::vector<std::string>& args) {
  const std::string name(function);
  if (name == "fdivide") return operate(Op::Divide, type, args);
  if (name == "fmax" || name == "fmin") return helper(name, args);
  if (name == "fabs") return fmt::format("tl.abs({})", args[0]);
  if (name == "sqrt" && type == ScalarType::Float32) return fmt::format("tl.sqrt_rn({})", args[0]);
  // The vendors' float32 Bessel and gamma functions are too loose.
  const bool is_loose = name.ends_with("gamma") ||
                        functions()[*function_named(name)].accuracy == Function::Accuracy::Absolute;
  if (type == ScalarType::Float32 && is_loose)
    return fmt::format("libdevice.{}({}.to(tl.float64)).to(tl.float32)", name, args[0]);
  return fmt::format("libdevice.{}({})", name, join(args));
}

std::string Arithmetic::weight(const std::string& power) {
  return is_nvidia_ ? helper("weight", {power}) : fmt::format("tl.exp2({})", power);
}

std::string Arithmetic::reduce(Op op, const std::string& value, int axis) {
  if (op == Op::Add) return fmt::format("tl.sum({}, {})", value, axis);
  const std::string name = op == Op::Max ? "greatest" : op == Op::Min ? "least" : "product";
  used_.insert(name);
  return fmt::format("tl.reduce({}, {}, {})", value, axis, name);
}

std::string Arithmetic::definitions() const {
  std::string text;
  for (const std::string& name : used_)
    text += fmt::format("\n\n@triton.jit\ndef {}{}\n", name, kHelpers.at(name));
  return text;
}

}  // namespace tuneyard::triton
