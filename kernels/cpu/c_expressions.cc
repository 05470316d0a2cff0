#include "kernels/cpu/c_expressions.h"

#include <bit>
#include <cmath>
#include <map>

#include "ir/functions.h"
#include "ir/kernel.h"
#include "kernels/cpu/c_snippets.h"
#include "support/text.h"

namespace tuneyard::cpu {
namespace {

using nest::Code;
using nest::RegisterType;

const std::map<Op, std::string_view> kSymbols{
    {Op::Add, "+"},  {Op::Subtract, "-"},   {Op::Multiply, "*"}, {Op::Divide, "/"},
    {Op::Less, "<"}, {Op::LessEqual, "<="}, {Op::Equal, "=="},   {Op::NotEqual, "!="},
    {Op::And, "&"},  {Op::Or, "|"}};

std::string literal(ScalarType type, int64_t bits) {
  if (!is_float(type)) return bits == INT64_MIN ? "-9223372036854775807 - 1" : std::to_string(bits);
  const auto value = std::bit_cast<double>(bits);
  if (std::isnan(value)) return "__builtin_nan(\"\")";
  if (std::isinf(value)) return value < 0 ? "-__builtin_inf()" : "__builtin_inf()";
  return fmt::format("{:a}", value);
}

std::string list(const std::vector<nest::Register>& values, std::string_view prefix = "") {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const nest::Register value : values)
    names.push_back(std::string(prefix) + CExpressions::name(value));
  return join(names);
}

std::string element(int buffer, const Affine& address) {
  return fmt::format("b{}[{}]", buffer, CExpressions::affine(address));
}

}  // namespace

std::string CExpressions::name(nest::Register value) { return fmt::format("r{}", value); }

std::string CExpressions::affine(const Affine& value) {
  std::vector<std::string> terms;
  terms.reserve(value.terms.size() + 1);
  for (const auto& [variable, factor] : value.terms) {
    terms.push_back(factor == 1 ? name(variable) : fmt::format("{} * {}", factor, name(variable)));
  }
  if (value.constant != 0 || terms.empty()) terms.push_back(std::to_string(value.constant));
  return replace_all(replace_all(join(terms, " + "), "+ -", "- "), "- 1 * ", "- ");
}

ScalarType CExpressions::stored_type(ScalarType type) {
  if (type == ScalarType::Bool) return ScalarType::UInt8;
  return is_16_bit_float(type) ? ScalarType::UInt16 : type;
}

std::string CExpressions::call(const std::string& helper, RegisterType type,
                               const std::string& arguments) {
  return fmt::format("{}({})", library_.helper(helper, type), arguments);
}

std::string CExpressions::operation(const nest::Operation& operation) {
  const RegisterType type = operation.type;
  // A true scalar is 1, and a true lane is -1.
  const std::string_view sign = type.type == ScalarType::Bool ? "-" : "";
  switch (operation.code) {
    case Code::Constant: return literal(type.type, operation.number);
    case Code::Address: return affine(operation.address);
    case Code::Operate: return operate(operation);
    case Code::Fma: return call("multiply_add", type, list(operation.args));
    case Code::Broadcast: return call("splat", type, list(operation.args, sign));
    case Code::Ramp: return call("ramp", type, "");
    case Code::Assemble: return fmt::format("{{{}}}", list(operation.args, sign));
    case Code::Lane: return fmt::format("{}[{}]", list(operation.args, sign), operation.number);
    case Code::Shuffle:
      return fmt::format(
          "SHUFFLE({}, {}, {})",
          library_.type(
              {type.type == ScalarType::Bool ? type.type : signed_integer_of(bytes_of(type.type)),
               type.lanes}),
          list(operation.args), join(Shape(operation.picks.begin(), operation.picks.end())));
    case Code::Any: return call("any", nest_.registers[operation.args[0]], list(operation.args));
    case Code::Load: return load(operation);
    case Code::Check:
      return call(
          "check", type,
          fmt::format("{}, {}, {}, fault", list(operation.args), operation.number, operation.id));
  }
  bug("an unknown operation");
}

std::string CExpressions::operate(const nest::Operation& operation) {
  const Op op = operation.op;
  const RegisterType type = operation.type;
  const RegisterType operand = nest_.registers[operation.args.back()];
  const bool vector = type.lanes > 1;
  const std::string a = name(operation.args.front());
  const std::string b = name(operation.args.back());
  const auto in_each_lane = [&](const std::string& helper) {
    const std::string scalar = library_.helper(helper, {type.type});
    return fmt::format("{}({})",
                       library_.lane_by_lane(scalar, count_of(operation.args), operand, type.type),
                       list(operation.args));
  };
  switch (op) {
    case Op::Cast: return cast(a, operand, type.type);
    case Op::RoundToFloat16: return call("from_float16", type, call("to_float16", type, a));
    case Op::RoundToBFloat16: return call("from_bfloat16", type, call("to_bfloat16", type, a));
    case Op::Negate: return "-" + a;
    case Op::Not: return (vector ? "~" : "!") + a;
    case Op::Min: return call("min", type, list(operation.args));
    case Op::Max: return call("max", type, list(operation.args));
    case Op::Modulo: return in_each_lane("modulo");
    case Op::Select: {
      const std::string taken = name(operation.args[1]);
      if (!vector) return fmt::format("{} ? {} : {}", a, taken, b);
      const ScalarType mask =
          type.type == ScalarType::Bool ? type.type : signed_integer_of(bytes_of(type.type));
      return call("blend", type,
                  fmt::format("__builtin_convertvector({}, {}), {}, {}", a,
                              library_.type({mask, type.lanes}), taken, b));
    }
    case Op::Call: {
      const std::string function(functions()[operation.id].name);
      return math_snippet(function, type, isa_) ? call(function, type, list(operation.args))
                                                : in_each_lane(function);
    }
    default: break;
  }
  if (op == Op::Divide && !is_float(type.type)) return in_each_lane("divide");
  const std::string plain = fmt::format("{} {} {}", a, kSymbols.at(op), b);
  return vector && is_comparison(op)
             ? fmt::format("__builtin_convertvector({}, {})", plain, library_.type(type))
             : plain;
}

std::string CExpressions::cast(const std::string& value, RegisterType from, ScalarType to) {
  if (is_float(from.type) && is_integer(to)) {
    const RegisterType wide{ScalarType::Float64, from.lanes};
    return fmt::format("{}({})",
                       library_.lane_by_lane(library_.helper("saturate", {to}), 1, wide, to),
                       cast(value, from, wide.type));
  }
  std::string plain = to == ScalarType::Bool ? fmt::format("{} != 0", value) : value;
  if (from.lanes == 1) return plain;
  if (from.type == ScalarType::Bool) plain = "-" + plain;
  return fmt::format("__builtin_convertvector({}, {})", plain, library_.type({to, from.lanes}));
}

std::string CExpressions::load(const nest::Operation& operation) {
  const ScalarType type = nest_.buffers[operation.id].type;
  const RegisterType stored{stored_type(type), operation.type.lanes};
  std::string value = element(operation.id, operation.address);
  if (!operation.args.empty()) {
    value = call("load_where", stored, fmt::format("&{}, {}", value, list(operation.args)));
  } else if (operation.number < stored.lanes) {
    value = call("load_first", stored, fmt::format("&{}, {}", value, operation.number));
  } else if (stored.lanes > 1) {
    value = fmt::format("*(const {}_unaligned*)&{}", library_.type(stored), value);
  }
  if (is_16_bit_float(type))
    return call(fmt::format("from_{}", name_of(type)), operation.type, value);
  return type == ScalarType::Bool ? cast(value, stored, type) : value;
}

std::string CExpressions::store(const nest::Store& store) {
  const ScalarType type = nest_.buffers[store.buffer].type;
  const RegisterType held = nest_.registers[store.value];
  const RegisterType stored{stored_type(type), held.lanes};
  const std::string place = element(store.buffer, store.address);
  std::string value = name(store.value);
  if (is_16_bit_float(type)) value = call(fmt::format("to_{}", name_of(type)), held, value);
  if (type == ScalarType::Bool) value = cast(value, held, stored.type);
  if (held.lanes == 1) return fmt::format("{} = {}", place, value);
  if (store.count < held.lanes)
    return call("store_first", stored, fmt::format("&{}, {}, {}", place, value, store.count));
  return fmt::format("*({}_unaligned*)&{} = {}", library_.type(stored), place, value);
}

}  // namespace tuneyard::cpu
