#include "kernels/derivative/text.h"

#include <cmath>

#include "ir/functions.h"
#include "kernels/spelling.h"
#include "support/text.h"

namespace tuneyard::derivative {
namespace {

std::string constant_text(ScalarType type, Scalar value) {
  if (type == ScalarType::Int32 && value.integer > INT32_MIN)
    return fmt::format("({})", value.integer);
  // The language has no literal for the magnitude of the lowest.
  if (!is_float(type) && value.integer == INT64_MIN)
    return fmt::format("{}({} - 1)", name_of(type), INT64_MIN + 1);
  if (!is_float(type)) return fmt::format("{}({})", name_of(type), value.integer);
  if (std::isfinite(value.real)) return fmt::format("{}({:.17e})", name_of(type), value.real);
  const double above = std::isnan(value.real) ? 0 : std::copysign(1, value.real);
  return fmt::format("{}({:.1f} / 0.0)", name_of(type), above);
}

}  // namespace

std::string index_name(int axis) { return fmt::format("i{}", axis); }
std::string buffer_name(int buffer) { return fmt::format("B{}", buffer); }

std::string element_of(const std::string& tensor, int rank) {
  std::vector<std::string> indices(rank);
  for (int axis = 0; axis < rank; ++axis) indices[axis] = index_name(axis);
  return fmt::format("{}({})", tensor, join(indices, ","));
}

std::string text_of(const ExprPtr& expr) {
  std::vector<std::string> args(expr->args.size());
  std::ranges::transform(expr->args, args.begin(), text_of);
  switch (expr->op) {
    case Op::Constant: return constant_text(expr->type, expr->value);
    case Op::Index: return index_name(expr->id);
    case Op::Read: return fmt::format("{}({})", buffer_name(expr->id), join(args, ","));
    case Op::Cast: return fmt::format("{}({})", name_of(expr->type), args[0]);
    case Op::RoundToFloat16: return fmt::format("float32(float16({}))", args[0]);
    case Op::RoundToBFloat16: return fmt::format("float32(bfloat16({}))", args[0]);
    case Op::Negate: return fmt::format("(-{})", args[0]);
    case Op::Not: return fmt::format("(!{})", args[0]);
    case Op::Min: return fmt::format("min({})", join(args));
    case Op::Max: return fmt::format("max({})", join(args));
    case Op::And: return fmt::format("({} && {})", args[0], args[1]);
    case Op::Or: return fmt::format("({} || {})", args[0], args[1]);
    case Op::Modulo: return fmt::format("({} % {})", args[0], args[1]);
    case Op::Select: return fmt::format("({} ? {} : {})", args[0], args[1], args[2]);
    case Op::Call: return fmt::format("{}({})", functions()[expr->id].name, join(args));
    default: return fmt::format("({} {} {})", args[0], nest::symbol_of(expr->op), args[1]);
  }
}

}  // namespace tuneyard::derivative
