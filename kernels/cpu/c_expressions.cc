#include "kernels/cpu/c_expressions.h"

#include <bit>
#include <cmath>

#include "ir/functions.h"
#include "ir/kernel.h"
#include "kernels/cpu/c_snippets.h"
#include "kernels/spelling.h"
#include "support/text.h"

namespace tuneyard::cpu {
namespace {

using nest::Code;
using nest::list_of;
using nest::RegisterType;

std::string literal(ScalarType type, int64_t bits) {
  if (!is_float(type)) return nest::integer_literal(bits);
  const auto value = std::bit_cast<double>(bits);
  if (std::isnan(value)) return "__builtin_nan(\"\")";
  if (std::isinf(value)) return value < 0 ? "-__builtin_inf()" : "__builtin_inf()";
  return fmt::format("{:a}", value);
}

}  // namespace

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
    case Code::Address: return nest::affine_text(operation.address);
    case Code::Operate: return operate(operation);
    case Code::Fma: return call("multiply_add", type, list_of(operation.args));
    case Code::Broadcast: return call("splat", type, list_of(operation.args, sign));
    case Code::Ramp: return call("ramp", type, "");
    case Code::Assemble: return fmt::format("{{{}}}", list_of(operation.args, sign));
    case Code::Lane: return fmt::format("{}[{}]", list_of(operation.args, sign), operation.number);
    case Code::Shuffle:
      return fmt::format(
          "SHUFFLE({}, {}, {})",
          library_.type(
              {type.type == ScalarType::Bool ? type.type : signed_integer_of(bytes_of(type.type)),
               type.lanes}),
          list_of(operation.args), join(Shape(operation.picks.begin(), operation.picks.end())));
    case Code::Any: return call("any", nest_.registers[operation.args[0]], list_of(operation.args));
    case Code::Load: return load(operation);
    case Code::Check:
      return call("check", type,
                  fmt::format("{}, {}, {}, fault", list_of(operation.args), operation.number,
                              operation.id));
    default: bug("not an operation of CPUs");
  }
}

std::string CExpressions::operate(const nest::Operation& operation) {
  const Op op = operation.op;
  const RegisterType type = operation.type;
  const RegisterType operand = nest_.registers[operation.args.back()];
  const bool vector = type.lanes > 1;
  const std::string a = nest::name_of(operation.args.front());
  const std::string b = nest::name_of(operation.args.back());
  const auto in_each_lane = [&](const std::string& helper) {
    const std::string scalar = library_.helper(helper, {type.type});
    return fmt::format("{}({})",
                       library_.lane_by_lane(scalar, count_of(operation.args), operand, type.type),
                       list_of(operation.args));
  };
  switch (op) {
    case Op::Cast: return cast(a, operand, type.type);
    case Op::RoundToFloat16: return call("from_float16", type, call("to_float16", type, a));
    case Op::RoundToBFloat16: return call("from_bfloat16", type, call("to_bfloat16", type, a));
    case Op::Negate: return "-" + a;
    case Op::Not: return (vector ? "~" : "!") + a;
    case Op::Min: return call("min", type, list_of(operation.args));
    case Op::Max: return call("max", type, list_of(operation.args));
    case Op::Modulo: return in_each_lane("modulo");
    case Op::Select: {
      const std::string taken = nest::name_of(operation.args[1]);
      if (!vector) return fmt::format("{} ? {} : {}", a, taken, b);
      const ScalarType mask =
          type.type == ScalarType::Bool ? type.type : signed_integer_of(bytes_of(type.type));
      return call("blend", type,
                  fmt::format("__builtin_convertvector({}, {}), {}, {}", a,
                              library_.type({mask, type.lanes}), taken, b));
    }
    case Op::Call: {
      const std::string function(functions()[operation.id].name);
      return math_snippet(function, type, isa_) ? call(function, type, list_of(operation.args))
                                                : in_each_lane(function);
    }
    default: break;
  }
  if (op == Op::Divide && !is_float(type.type)) return in_each_lane("divide");
  const std::string plain = fmt::format("{} {} {}", a, nest::symbol_of(op), b);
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
  const RegisterType stored{nest::stored_type(type), operation.type.lanes};
  std::string value = nest::element_text(operation.id, operation.address);
  if (!operation.args.empty()) {
    value = call("load_where", stored, fmt::format("&{}, {}", value, list_of(operation.args)));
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
  const RegisterType stored{nest::stored_type(type), held.lanes};
  const std::string place = nest::element_text(store.buffer, store.address);
  std::string value = nest::name_of(store.value);
  if (is_16_bit_float(type)) value = call(fmt::format("to_{}", name_of(type)), held, value);
  if (type == ScalarType::Bool) value = cast(value, held, stored.type);
  if (held.lanes == 1) return fmt::format("{} = {}", place, value);
  if (store.count < held.lanes)
    return call("store_first", stored, fmt::format("&{}, {}, {}", place, value, store.count));
  return fmt::format("*({}_unaligned*)&{} = {}", library_.type(stored), place, value);
}

}  // namespace tuneyard::cpu
