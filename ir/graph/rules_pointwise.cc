// Operators whose every element comes from the same element of their operands.
#include <algorithm>
#include <cmath>

#include "ir/graph/rules.h"

namespace tuneyard::graph {
namespace {

using Kind = Argument::Kind;

/// The result types that a formula is right for.
enum class Types : uint8_t { Any, Numbers, Floats, Bools };

struct Formula {
  std::string_view operators;
  Types types;
  // With {name} for an argument, which is rounded to the result's type; {=name} for a number that
  // is not; {*name} for what `scaling_operand` gives; and {?name} for whether it is not zero.
  std::string_view text;
};

constexpr Formula kFormulas[] = {
    {"clone _to_copy alias_copy detach_copy expand_copy", Types::Any, "{self}"},
    {"copy", Types::Any, "{src}"},
    {"full full_like new_full", Types::Any, "{fill_value}"},
    {"zeros zeros_like new_zeros zero", Types::Any, "0"},
    {"ones ones_like new_ones", Types::Any, "1"},
    {"fill.Scalar fill.Tensor", Types::Any, "{value}"},
    {"scalar_tensor", Types::Any, "{s}"},
    {"mul.Tensor mul.Scalar", Types::Any, "{*self} * {*other}"},
    {"div.Tensor div.Scalar true_divide.Tensor", Types::Floats, "{self} / {*other}"},
    {"neg", Types::Numbers, "-{self}"},
    {"square", Types::Numbers, "{self} * {self}"},
    {"sign", Types::Numbers, "({self} > 0) - ({self} < 0)"},
    {"reciprocal", Types::Floats, "1.0 / {self}"},
    {"minimum min.other", Types::Any, "min({self}, {other})"},
    {"maximum max.other", Types::Any, "max({self}, {other})"},
    {"clamp_min clamp_min.Tensor", Types::Numbers, "max({self}, {min})"},
    {"clamp_max clamp_max.Tensor", Types::Numbers, "min({self}, {max})"},
    {"hardtanh", Types::Numbers, "min(max({self}, {min_val}), {max_val})"},
    {"relu", Types::Numbers, "max({self}, 0)"},
    {"relu6", Types::Numbers, "min(max({self}, 0), 6)"},
    {"sigmoid", Types::Floats, "1.0 / (1.0 + exp(-{self}))"},
    {"silu", Types::Floats, "{self} / (1.0 + exp(-{self}))"},
    {"mish", Types::Floats, "{self} * tanh(log1p(exp({self})))"},
    {"leaky_relu", Types::Floats, "{self} > 0 ? {self} : {self} * {=negative_slope}"},
    {"elu", Types::Floats,
     "{self} > 0 ? {self} * {=scale} : expm1({self} * {=input_scale}) * ({=alpha} * {=scale})"},
    {"hardswish", Types::Floats, "{self} * min(max({self} + 3, 0), 6) / 6"},
    {"hardsigmoid", Types::Floats, "min(max({self} + 3, 0), 6) / 6"},
    {"softplus", Types::Floats,
     "{self} * {=beta} > {=threshold} ? {self} : log1p(exp({self} * {=beta})) / {=beta}"},
    {"addcmul", Types::Floats, "{self} + {=value} * {tensor1} * {*tensor2}"},
    {"addcdiv", Types::Floats, "{self} + {=value} * {tensor1} / {tensor2}"},
    {"pow.Tensor_Tensor pow.Scalar", Types::Floats, "pow({self}, {exponent})"},
    {"where.self where.ScalarSelf where.ScalarOther where.Scalar", Types::Any,
     "{?condition} ? {self} : {other}"},
    {"masked_fill.Scalar masked_fill.Tensor", Types::Any, "{?mask} ? {value} : {self}"},
    {"logical_not bitwise_not", Types::Bools, "!{?self}"},
    {"logical_and bitwise_and.Tensor bitwise_and.Scalar __and__.Tensor __and__.Scalar",
     Types::Bools, "{?self} && {?other}"},
    {"logical_or bitwise_or.Tensor bitwise_or.Scalar __or__.Tensor __or__.Scalar", Types::Bools,
     "{?self} || {?other}"},
    {"logical_xor bitwise_xor.Tensor bitwise_xor.Scalar __xor__.Tensor __xor__.Scalar",
     Types::Bools, "{?self} != {?other}"},
};

/// A term, a factor or a divisor. A GPU's kernels take a number, or a tensor of no axes on the
/// host, as a parameter, which is not rounded to the result's 16 bits.
std::string arithmetic_operand(Site& site, std::string_view name) {
  const bool is_parameter = site.is_for_gpu() && (site.argument(name).kind != Kind::Tensor ||
                                                  site.value(name).device == "cpu");
  return is_parameter ? site.operand(name, site.space.at, site.work)
                      : site.operand(name, site.space.at);
}

/// The CPU's products and quotients do not round a second operand of one element either.
std::string scaling_operand(Site& site, std::string_view name) {
  const bool is_single =
      site.argument(name).kind != Kind::Tensor || product(site.value(name).shape) == 1;
  return !site.is_for_gpu() && name == "other" && is_single
             ? site.operand(name, site.space.at, site.work)
             : arithmetic_operand(site, name);
}

std::string placeholder_value(Site& site, std::string_view name) {
  switch (name[0]) {
    case '?': return site.operand(name.substr(1), site.space.at, ScalarType::Bool);
    case '=': return site.operand(name.substr(1), site.space.at, site.work);
    case '*': return scaling_operand(site, name.substr(1));
    default: return site.operand(name, site.space.at);
  }
}

void write_formula(Site& site, Types types, std::string_view text) {
  require(types == Types::Any || (types == Types::Floats && is_float(site.type)) ||
              (types == Types::Numbers && site.type != ScalarType::Bool) ||
              (types == Types::Bools && site.type == ScalarType::Bool),
          "the rule is not for this type");
  std::string value;
  for (size_t open = text.find('{'); open != std::string_view::npos; open = text.find('{')) {
    const size_t close = text.find('}');
    value += text.substr(0, open);
    value += placeholder_value(site, text.substr(open + 1, close - open - 1));
    text.remove_prefix(close + 1);
  }
  site.define(value.append(text));
}

/// PyTorch's `result_type`: a tensor of no axes, and then a number, counts only if it is of a
/// higher category than what outranks it.
ScalarType common_type(const Site& site) {
  const auto category = [](ScalarType type) { return is_float(type) ? 2 : int{is_integer(type)}; };
  const auto describe = [&](std::string_view name) -> std::pair<int, ScalarType> {
    const Kind kind = site.argument(name).kind;
    if (kind == Kind::Bool) return {0, ScalarType::Bool};
    if (kind == Kind::Integer) return {0, ScalarType::Int64};
    if (kind == Kind::Real) return {0, ScalarType::Float32};
    return {site.value(name).shape.empty() ? 1 : 2, kernel_type_of(site.value(name))};
  };
  const auto [low, high] = std::minmax({describe("self"), describe("other")});
  const ScalarType a = low.second;
  const ScalarType b = high.second;
  if (low.first != high.first) return category(a) > category(b) ? a : b;
  if (a == ScalarType::Int8 && b == ScalarType::UInt8) return ScalarType::Int16;
  return promote(a, b);
}

void write_comparison(Site& site, std::string_view symbol) {
  const ScalarType type = common_type(site);
  const std::string left = site.operand("self", site.space.at, type);
  site.define(fmt::format("{} {} {}", left, symbol, site.operand("other", site.space.at, type)));
}

void write_addition(Site& site, std::string_view first, char sign, std::string_view second) {
  require(sign == '+' || site.type != ScalarType::Bool, "bools cannot be subtracted");
  const std::string left = arithmetic_operand(site, first);
  const std::string alpha = site.factor("alpha", site.is_for_gpu() ? site.work : site.type);
  site.define(fmt::format("{} {} {}{}", left, sign, alpha, arithmetic_operand(site, second)));
}

/// The language gives 0 for a zero divisor, where PyTorch fails, so the divisor must be known.
void write_integer_division(Site& site, std::string_view formula) {
  require(is_integer(site.type) && site.integer("other") != 0, "the divisor may be zero");
  write_formula(site, Types::Numbers, formula);
}

void write_rounded_division(Site& site) {
  const std::string& mode = site.argument("rounding_mode").text;
  if (!site.has("rounding_mode")) {
    write_formula(site, Types::Floats, "{self} / {*other}");
  } else if (mode == "floor") {
    write_integer_division(site, "{self} / {other}");
  } else if (mode == "trunc" && is_integer(site.type)) {
    write_integer_division(
        site, "{self} / {other} + ({self} % {other} != 0 && ({self} < 0) != ({other} < 0))");
  } else {
    require(mode == "trunc" && site.type == site.work, "it rounds in a way that kernels lack");
    write_formula(site, Types::Floats, "trunc({self} / {other})");
  }
}

void write_power(Site& site) {
  static const std::map<double, std::string_view> short_ways{
      {-2, "1.0 / ({self} * {self})"}, {-1, "1.0 / {self}"},
      {-0.5, "rsqrt({self})"},         {0, "1"},
      {0.5, "sqrt({self})"},           {1, "{self}"},
      {2, "{self} * {self}"},          {3, "{self} * {self} * {self}"}};
  const double exponent = site.number("exponent");
  const auto found = std::isnan(exponent) ? short_ways.end() : short_ways.find(exponent);
  // For 16 bits, PyTorch takes other ways to the other powers.
  const bool is_product = found != short_ways.end() && exponent >= 0 && exponent != 0.5;
  require(site.type == site.work || is_product, "the rule is not for this type");
  // The square within a cube is rounded, except by the CPU's kernel for float16.
  const bool rounds_square =
      site.type == ScalarType::BFloat16 || (site.type == ScalarType::Float16 && site.is_for_gpu());
  if (exponent == 3 && rounds_square) {
    const std::string square = converted("{self} * {self}", site.work, site.type);
    write_formula(site, Types::Floats, converted(square, site.type, site.work) + " * {self}");
  } else if (found == short_ways.end()) {
    write_formula(site, Types::Floats, "pow({self}, {exponent})");
  } else {
    write_formula(site, is_product ? Types::Numbers : Types::Floats, found->second);
  }
}

void write_gelu(Site& site) {
  const std::string& mode = site.argument("approximate").text;
  require(mode == "none" || mode == "tanh", "it has an unknown approximation");
  write_formula(site, Types::Floats,
                mode == "none" ? "0.5 * {self} * (1.0 + erf({self} * 0.7071067811865476))"
                               : "0.5 * {self} * (1.0 + tanh(0.7978845608028654 * "
                                 "({self} + 0.044715 * ({self} * {self} * {self}))))");
}

void write_clamp(Site& site) {
  const std::string raised = site.has("min") ? "max({self}, {min})" : "{self}";
  write_formula(site, Types::Numbers, site.has("max") ? "min(" + raised + ", {max})" : raised);
}

/// Whether 16 bits hold every element. How the CPU rounds others depends on its vectors' width.
bool is_exact_range(const Site& site) {
  const double start = site.has("start") ? site.number("start") : 0;
  const double step = site.has("step") ? site.number("step") : 1;
  const double last = start + step * real(site.result.shape[0] - 1);
  return start == std::trunc(start) && step == std::trunc(step) &&
         std::max(std::abs(start), std::abs(last)) <=
             (site.type == ScalarType::BFloat16 ? 256 : 2048);
}

void write_arange(Site& site) {
  require(site.rank == 1 && site.type != ScalarType::Bool, "the rule is not for this type");
  require(site.type == site.work || is_exact_range(site), "it rounds in a way that kernels lack");
  const ScalarType exact = is_float(site.type) ? ScalarType::Float64 : ScalarType::Int64;
  const auto given_or = [&](std::string_view name, double usual) {
    return site.has(name) ? literal(site.argument(name), exact) : literal(usual, exact);
  };
  site.define(
      fmt::format("{} + {} * {}", given_or("start", 0), given_or("step", 1), site.space.at[0]));
}

void write_triangle(Site& site, std::string_view kept) {
  require(site.rank >= 2, "it needs a matrix");
  const Subscripts& at = site.space.at;
  site.define(fmt::format("{} - {} {} {} ? {} : 0", at[site.rank - 1], at[site.rank - 2], kept,
                          site.integers("diagonal", 1)[0], site.operand("self", at)));
}

/// With its running statistics.
void write_batch_norm(Site& site) {
  require(site.rank >= 2 && is_float(site.type), "the rule is not for this type");
  const auto read = [&](std::string_view name, const std::string& channel) {
    const Array array = site.array(name);
    require(array.shape == Shape{site.result.shape[1]}, "its tensors' shapes do not agree");
    return converted(array.at({channel}), array.type, site.work);
  };
  const std::string input = site.operand("input", site.space.at);
  const Space channels = Space::over({site.result.shape[1]}, {1});
  std::string scale = fmt::format("rsqrt({} + {})", read("running_var", channels.at[0]),
                                  literal(site.number("eps"), site.work));
  if (site.has("weight")) scale += " * " + read("weight", channels.at[0]);
  const std::string& channel = site.space.at[1];
  std::string value = fmt::format("({} - {})", input, read("running_mean", channel));
  value += " * " + site.temporary(channels, scale).at({channel});
  site.define(site.has("bias") ? value + " + " + read("bias", channel) : value);
}

}  // namespace

void add_pointwise_rules(Rules& rules) {
  const auto add = [&](std::string_view operators, const std::function<void(Site&)>& write) {
    rules.add(operators, Family::Pointwise, write);
  };
  for (const Formula& formula : kFormulas)
    add(formula.operators, [formula](Site& s) { write_formula(s, formula.types, formula.text); });
  for (const std::string name :
       {"exp", "exp2", "expm1", "log",  "log1p", "log2", "log10", "sqrt", "rsqrt", "sin",
        "cos", "tan",  "asin",  "acos", "atan",  "sinh", "cosh",  "tanh", "erf",   "erfc"}) {
    add(name, [name](Site& s) { write_formula(s, Types::Floats, name + "({self})"); });
  }
  for (const std::string name : {"floor", "ceil", "trunc"}) {
    add(name, [name](Site& s) {
      write_formula(s, Types::Numbers, is_float(s.type) ? name + "({self})" : "{self}");
    });
  }
  static const std::map<std::string, std::string_view> comparisons{
      {"eq", "=="}, {"ne", "!="}, {"lt", "<"}, {"le", "<="}, {"gt", ">"}, {"ge", ">="}};
  for (const auto& comparison : comparisons) {
    add(fmt::format("{0}.Tensor {0}.Scalar", comparison.first),
        [symbol = comparison.second](Site& s) { write_comparison(s, symbol); });
  }
  add("isnan",
      [](Site& s) { s.define(fmt::format("{0} != {0}", s.array("self").at(s.space.at))); });
  add("abs", [](Site& s) {
    write_formula(s, Types::Numbers,
                  is_float(s.type) ? "fabs({self})" : "{self} < 0 ? -{self} : {self}");
  });
  add("add.Tensor add.Scalar", [](Site& s) { write_addition(s, "self", '+', "other"); });
  add("sub.Tensor sub.Scalar", [](Site& s) { write_addition(s, "self", '-', "other"); });
  add("rsub.Tensor rsub.Scalar", [](Site& s) { write_addition(s, "other", '-', "self"); });
  add("div.Tensor_mode div.Scalar_mode", write_rounded_division);
  add("floor_divide floor_divide.Scalar",
      [](Site& s) { write_integer_division(s, "{self} / {other}"); });
  add("remainder.Scalar", [](Site& s) { write_integer_division(s, "{self} % {other}"); });
  add("pow.Tensor_Scalar", write_power);
  add("gelu", write_gelu);
  add("clamp clamp.Tensor clip clip.Tensor", write_clamp);
  add("arange arange.start arange.start_step", write_arange);
  add("tril", [](Site& s) { write_triangle(s, "<="); });
  add("triu", [](Site& s) { write_triangle(s, ">="); });
  add("_native_batch_norm_legit_no_training", write_batch_norm);
}

}  // namespace tuneyard::graph
