// Operators whose every element comes from the same element of their operands.
#include <algorithm>
#include <array>
#include <cmath>

#include "ir/graph/rules.h"

namespace tuneyard::graph {
namespace {

using In = const Term&;

/// The result types that a formula is right for.
enum class Types : uint8_t { Any, Numbers, Floats, Bools };

void require_types(NodeBuilder& node, Types types) {
  node.require_type(types == Types::Any || (types == Types::Floats && is_float(node.type)) ||
                    (types == Types::Numbers && node.type != ScalarType::Bool) ||
                    (types == Types::Bools && node.type == ScalarType::Bool));
}

/// How a formula reads an argument. A bare name stands for one that is rounded to the result's
/// type.
struct Operand {
  enum class Mode : uint8_t {
    Rounded,
    Unrounded,
    Truth,  ///< Whether it is not zero.
    /// A term, a factor or a divisor. A GPU's kernels take a number, or a tensor of no axes on the
    /// host, as a parameter, which is not rounded to the result's 16 bits.
    Arithmetic,
    /// The same, but the CPU's products and quotients do not round this one if it has one element.
    Scaling,
  };

  const char* name;
  Mode mode = Mode::Rounded;

  Term read(NodeBuilder& node) const {
    if (mode == Mode::Truth) return node.operand(name, ScalarType::Bool);
    const Value* tensor = node.is_tensor(name) ? &node.value(name) : nullptr;
    const bool is_parameter =
        node.is_for_gpu() ? mode >= Mode::Arithmetic && (!tensor || tensor->device == "cpu")
                          : mode == Mode::Scaling && (!tensor || product(tensor->shape) == 1);
    const bool is_rounded = mode != Mode::Unrounded && !is_parameter;
    return is_rounded ? node.operand(name) : node.operand(name, node.work);
  }
};

Operand unrounded(const char* name) { return {name, Operand::Mode::Unrounded}; }
Operand truth(const char* name) { return {name, Operand::Mode::Truth}; }
Operand arithmetic(const char* name) { return {name, Operand::Mode::Arithmetic}; }
Operand scaling(const char* name) { return {name, Operand::Mode::Scaling}; }

/// The rule that gives `function` of `operands`. They become the kernel's inputs in that order.
template <typename Function, typename... Operands>
RuleFunction formula(Types types, Function function, Operands... operands) {
  return [=](NodeBuilder& node) -> Term {
    require_types(node, types);
    return std::apply(function,
                      std::array<Term, sizeof...(operands)>{Operand{operands}.read(node)...});
  };
}

Term clamped(In x, In lowest, In highest) { return min(max(x, lowest), highest); }
Term soft_ramp(In x) { return call("log1p", {call("exp", {x})}); }

Term elu(In x, In scale, In input_scale, In alpha) {
  return select(x > 0, x * scale, call("expm1", {x * input_scale}) * (alpha * scale));
}

Term softplus(In x, In beta, In threshold) {
  return select(x * beta > threshold, x, soft_ramp(x * beta) / beta);
}

/// PyTorch's `result_type`: a tensor of no axes, and then a number, counts only if it is of a
/// higher category than what outranks it.
ScalarType common_type(NodeBuilder& node) {
  const auto category = [](ScalarType type) { return is_float(type) ? 2 : int{is_integer(type)}; };
  const auto describe = [&](std::string_view name) -> std::pair<int, ScalarType> {
    const auto kind = node.argument(name).kind;
    if (kind == Argument::Kind::Bool) return {0, ScalarType::Bool};
    if (kind == Argument::Kind::Integer) return {0, ScalarType::Int64};
    if (kind == Argument::Kind::Real) return {0, ScalarType::Float32};
    return {node.value(name).shape.empty() ? 1 : 2, node.kernel.type_of(node.value(name))};
  };
  const auto [low, high] = std::minmax({describe("self"), describe("other")});
  const ScalarType a = low.second;
  const ScalarType b = high.second;
  if (low.first != high.first) return category(a) > category(b) ? a : b;
  if (a == ScalarType::Int8 && b == ScalarType::UInt8) return ScalarType::Int16;
  return promote(a, b);
}

RuleFunction comparison(Term (*compare)(In, In)) {
  return [=](NodeBuilder& node) {
    const ScalarType type = common_type(node);
    const Term left = node.operand("self", type);
    return compare(left, node.operand("other", type));
  };
}

RuleFunction addition(const char* first, Op op, const char* second) {
  return [=](NodeBuilder& node) {
    node.require(op == Op::Add || node.type != ScalarType::Bool, "bools cannot be subtracted");
    const Term left = arithmetic(first).read(node);
    const Term right = arithmetic(second).read(node);
    return operation(
        op, {left, node.scaled(right, "alpha", node.is_for_gpu() ? node.work : node.type)});
  };
}

/// The language gives 0 for a zero divisor, where PyTorch fails, so the divisor must be known.
Term known_divisor(NodeBuilder& node) {
  node.require(is_integer(node.type) && node.integer("other") != 0, "the divisor may be zero");
  return node.operand("other");
}

/// The language has no operators on bits. Its quotients round down, so they give shifts, and its
/// remainders give the lowest bits.
Term lower_bits(NodeBuilder& node, Op op) {
  if (!node.require_type(is_integer(node.type))) return {};
  const int64_t number = node.integer("other");
  const bool is_mask = op == Op::Modulo;
  const bool fits = number >= 0 && (is_mask ? number < (1 << 30) && (number & (number + 1)) == 0
                                            : number < std::min(8 * bytes_of(node.type), 31));
  if (!node.require(fits, "it is no shift by a number, and no mask of the lowest bits")) return {};
  const Term x = node.operand("self", promote(node.type, ScalarType::Int32));
  return operation(op, {x, is_mask ? number + 1 : int64_t{1} << number});
}

Term lower_and(NodeBuilder& node) {
  if (node.type != ScalarType::Bool) return lower_bits(node, Op::Modulo);
  return formula(Types::Bools, std::logical_and(), truth("self"), truth("other"))(node);
}

Term lower_division(NodeBuilder& node) {
  const std::string& mode = node.argument("rounding_mode").text;
  const Term x = node.operand("self");
  if (mode == "floor") return x / known_divisor(node);
  if (mode == "trunc" && is_integer(node.type)) {
    const Term y = known_divisor(node);
    return x / y + (unequal(x % y, 0) && unequal(x < 0, y < 0));
  }
  require_types(node, Types::Floats);
  if (!node.has("rounding_mode")) return x / scaling("other").read(node);
  node.require(mode == "trunc" && node.type == node.work, "it rounds in a way that kernels lack");
  return call("trunc", {x / node.operand("other")});
}

Term lower_power(NodeBuilder& node) {
  const double exponent = node.number("exponent");
  const bool is_product = exponent == 0 || exponent == 1 || exponent == 2 || exponent == 3;
  require_types(node, is_product ? Types::Numbers : Types::Floats);
  // For 16 bits, PyTorch takes other ways to the other powers.
  node.require_type(node.type == node.work || is_product);
  if (exponent == 0) return 1;
  Term x = node.operand("self");
  if (exponent == -2) return 1.0 / (x * x);
  if (exponent == -1) return 1.0 / x;
  if (std::abs(exponent) == 0.5) return call(exponent < 0 ? "rsqrt" : "sqrt", {x});
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent != 3) return call("pow", {x, node.operand("exponent")});
  // The square within a cube is rounded, except by the CPU's kernel for float16.
  const bool rounds_square =
      node.type == ScalarType::BFloat16 || (node.type == ScalarType::Float16 && node.is_for_gpu());
  return (rounds_square ? cast(cast(x * x, node.type), node.work) : x * x) * x;
}

Term lower_gelu(NodeBuilder& node) {
  const std::string& mode = node.argument("approximate").text;
  node.require(mode == "none" || mode == "tanh", "it has an unknown approximation");
  require_types(node, Types::Floats);
  const Term x = node.operand("self");
  if (mode == "none") return 0.5 * x * (1.0 + call("erf", {x * 0.7071067811865476}));
  return 0.5 * x * (1.0 + call("tanh", {0.7978845608028654 * (x + 0.044715 * (x * x * x))}));
}

Term lower_clamp(NodeBuilder& node) {
  require_types(node, Types::Numbers);
  Term x = node.operand("self");
  if (node.has("min")) x = max(x, node.operand("min"));
  return node.has("max") ? min(x, node.operand("max")) : x;
}

/// Whether 16 bits hold every element. How the CPU rounds others depends on its vectors' width.
bool is_exact_range(NodeBuilder& node) {
  const double start = node.has("start") ? node.number("start") : 0;
  const double step = node.has("step") ? node.number("step") : 1;
  const double last = start + step * real(node.result.shape[0] - 1);
  return start == std::trunc(start) && step == std::trunc(step) &&
         std::max(std::abs(start), std::abs(last)) <=
             (node.type == ScalarType::BFloat16 ? 256 : 2048);
}

Term lower_arange(NodeBuilder& node) {
  if (!node.require_type(node.rank == 1 && node.type != ScalarType::Bool)) return {};
  node.require(node.type == node.work || is_exact_range(node),
               "it rounds in a way that kernels lack");
  const ScalarType exact = is_float(node.type) ? ScalarType::Float64 : ScalarType::Int64;
  const auto given_or = [&](std::string_view name, double usual) {
    return node.has(name) ? node.literal(node.argument(name), exact) : node.literal(usual, exact);
  };
  return given_or("start", 0) + given_or("step", 1) * node.domain.at[0];
}

Term lower_triangle(NodeBuilder& node, bool is_lower) {
  if (!node.require(node.rank >= 2, "it needs a matrix")) return {};
  const Term offset = node.domain.at[node.rank - 1] - node.domain.at[node.rank - 2];
  const int64_t diagonal = node.integers("diagonal", 1)[0];
  return select(is_lower ? offset <= diagonal : offset >= diagonal, node.operand("self"), 0);
}

/// With its running statistics.
Term lower_batch_norm(NodeBuilder& node) {
  if (!node.require_type(node.rank >= 2 && is_float(node.type))) return {};
  const Domain channels = Domain::dense({node.result.shape[1]});
  const auto read = [&](std::string_view name, const Term& channel) {
    const TensorRef tensor = node.tensor(name);
    node.require_shapes(tensor.shape == channels.shape);
    return converted(tensor.at({channel}), node.work);
  };
  const Term input = node.operand("input");
  const Term eps = node.literal(node.number("eps"), node.work);
  Term scale = call("rsqrt", {read("running_var", channels.at[0]) + eps});
  if (node.has("weight")) scale = scale * read("weight", channels.at[0]);
  const Term& channel = node.domain.at[1];
  const Term value =
      (input - read("running_mean", channel)) * node.temporary(channels, scale).at({channel});
  return node.has("bias") ? value + read("bias", channel) : value;
}

}  // namespace

void add_pointwise_rules(Rules& rules) {
  using enum Types;
  const auto add = [&](std::string_view operators, const RuleFunction& element) {
    add_rule(rules, operators, Family::Pointwise, element);
  };
  const auto unary = [&](std::string_view operators, Types types, auto function) {
    add(operators, formula(types, function, "self"));
  };
  const std::identity same;
  unary("clone _to_copy alias_copy detach_copy expand_copy", Any, same);
  add("copy", formula(Any, same, "src"));
  add("full full_like new_full", formula(Any, same, "fill_value"));
  add("zeros zeros_like new_zeros zero", [](NodeBuilder&) { return 0; });
  add("ones ones_like new_ones", [](NodeBuilder&) { return 1; });
  add("fill.Scalar fill.Tensor", formula(Any, same, "value"));
  add("scalar_tensor", formula(Any, same, "s"));
  add("arange arange.start arange.start_step", lower_arange);

  add("add.Tensor add.Scalar", addition("self", Op::Add, "other"));
  add("sub.Tensor sub.Scalar", addition("self", Op::Subtract, "other"));
  add("rsub.Tensor rsub.Scalar", addition("other", Op::Subtract, "self"));
  add("mul.Tensor mul.Scalar",
      formula(Any, std::multiplies(), arithmetic("self"), scaling("other")));
  add("div.Tensor div.Scalar true_divide.Tensor",
      formula(Floats, std::divides(), "self", scaling("other")));
  add("div.Tensor_mode div.Scalar_mode", lower_division);
  add("floor_divide floor_divide.Scalar",
      [](NodeBuilder& n) { return n.operand("self") / known_divisor(n); });
  add("remainder.Scalar", [](NodeBuilder& n) { return n.operand("self") % known_divisor(n); });
  const auto add_product = [](In x, In factor, In a, In b) { return x + factor * a * b; };
  const auto add_quotient = [](In x, In factor, In a, In b) { return x + factor * a / b; };
  add("addcmul",
      formula(Floats, add_product, "self", unrounded("value"), "tensor1", arithmetic("tensor2")));
  add("addcdiv", formula(Floats, add_quotient, "self", unrounded("value"), "tensor1", "tensor2"));
  const auto power = [](In x, In y) { return call("pow", {x, y}); };
  add("pow.Tensor_Tensor pow.Scalar", formula(Floats, power, "self", "exponent"));
  add("pow.Tensor_Scalar", lower_power);
  unary("neg", Numbers, std::negate());
  unary("square", Numbers, [](In x) { return x * x; });
  unary("sign", Numbers, [](In x) { return (x > 0) - (x < 0); });
  unary("reciprocal", Floats, [](In x) { return 1.0 / x; });
  unary("abs", Numbers,
        [](In x) { return is_float(x.type) ? call("fabs", {x}) : select(x < 0, -x, x); });
  for (const char* name :
       {"exp", "exp2", "expm1", "log",  "log1p", "log2", "log10", "sqrt", "rsqrt", "sin",
        "cos", "tan",  "asin",  "acos", "atan",  "sinh", "cosh",  "tanh", "erf",   "erfc"})
    unary(name, Floats, [name](In x) { return call(name, {x}); });
  for (const char* name : {"floor", "ceil", "trunc"})
    unary(name, Numbers, [name](In x) { return is_float(x.type) ? call(name, {x}) : x; });

  add("minimum min.other", formula(Any, min, "self", "other"));
  add("maximum max.other", formula(Any, max, "self", "other"));
  add("clamp_min clamp_min.Tensor", formula(Numbers, max, "self", "min"));
  add("clamp_max clamp_max.Tensor", formula(Numbers, min, "self", "max"));
  add("clamp clamp.Tensor clip clip.Tensor", lower_clamp);
  add("hardtanh", formula(Numbers, clamped, "self", "min_val", "max_val"));
  unary("relu", Numbers, [](In x) { return max(x, 0); });
  unary("relu6", Numbers, [](In x) { return clamped(x, 0, 6); });
  unary("hardswish", Floats, [](In x) { return x * clamped(x + 3, 0, 6) / 6; });
  unary("hardsigmoid", Floats, [](In x) { return clamped(x + 3, 0, 6) / 6; });
  unary("sigmoid", Floats, [](In x) { return 1.0 / (1.0 + call("exp", {-x})); });
  unary("silu", Floats, [](In x) { return x / (1.0 + call("exp", {-x})); });
  unary("mish", Floats, [](In x) { return x * call("tanh", {soft_ramp(x)}); });
  const auto leaky = [](In x, In slope) { return select(x > 0, x, x * slope); };
  add("leaky_relu", formula(Floats, leaky, "self", unrounded("negative_slope")));
  add("elu", formula(Floats, elu, "self", unrounded("scale"), unrounded("input_scale"),
                     unrounded("alpha")));
  add("softplus", formula(Floats, softplus, "self", unrounded("beta"), unrounded("threshold")));
  add("gelu", lower_gelu);
  add("_native_batch_norm_legit_no_training", lower_batch_norm);

  add("eq.Tensor eq.Scalar", comparison(equal));
  add("ne.Tensor ne.Scalar", comparison(unequal));
  add("lt.Tensor lt.Scalar", comparison(operator<));
  add("le.Tensor le.Scalar", comparison(operator<=));
  add("gt.Tensor gt.Scalar", comparison(operator>));
  add("ge.Tensor ge.Scalar", comparison(operator>=));
  add("isnan", [](NodeBuilder& n) {
    const Term x = n.operand("self", n.kernel.type_of(n.value("self")));
    return unequal(x, x);
  });
  add("logical_not bitwise_not", formula(Bools, std::logical_not(), truth("self")));
  add("logical_and bitwise_and.Tensor bitwise_and.Scalar __and__.Tensor __and__.Scalar", lower_and);
  add("__rshift__.Scalar bitwise_right_shift.Tensor_Scalar",
      [](NodeBuilder& n) { return lower_bits(n, Op::Divide); });
  add("__lshift__.Scalar bitwise_left_shift.Tensor_Scalar",
      [](NodeBuilder& n) { return lower_bits(n, Op::Multiply); });
  add("logical_or bitwise_or.Tensor bitwise_or.Scalar __or__.Tensor __or__.Scalar",
      formula(Bools, std::logical_or(), truth("self"), truth("other")));
  add("logical_xor bitwise_xor.Tensor bitwise_xor.Scalar __xor__.Tensor __xor__.Scalar",
      formula(Bools, unequal, truth("self"), truth("other")));
  add("where.self where.ScalarSelf where.ScalarOther where.Scalar",
      formula(Any, select, truth("condition"), "self", "other"));
  add("masked_fill.Scalar masked_fill.Tensor",
      formula(Any, select, truth("mask"), "value", "self"));
  add("tril", [](NodeBuilder& n) { return lower_triangle(n, true); });
  add("triu", [](NodeBuilder& n) { return lower_triangle(n, false); });
}

}  // namespace tuneyard::graph
