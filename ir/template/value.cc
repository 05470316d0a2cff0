#include "ir/template/value.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/numbers.h"
#include "support/text.h"

namespace tuneyard::templates {
namespace {

[[noreturn]] void overflow() { throw InputError("a number is too large"); }

Value narrow(Wide value) {
  if (value < INT64_MIN || value > INT64_MAX) overflow();
  return {static_cast<int64_t>(value)};
}

Value raised(int64_t base, int64_t exponent) {
  constexpr int64_t kBits = 64;
  // Only 0, 1 and -1 survive a larger exponent, and for those its parity decides.
  if (exponent > kBits) exponent = kBits + exponent % 2;
  Value result{int64_t{1}};
  for (; exponent > 0; --exponent) result = narrow(Wide{result.whole()} * base);
  return result;
}

Value on_integers(Operator op, int64_t a, int64_t b) {
  if (b < 0 && (op == Operator::ShiftLeft || op == Operator::ShiftRight))
    throw InputError("it shifts by {}", b);
  switch (op) {
    case Operator::Add: return narrow(Wide{a} + b);
    case Operator::Subtract: return narrow(Wide{a} - b);
    case Operator::Multiply: return narrow(Wide{a} * b);
    case Operator::FloorDivide: return narrow(floor_div<Wide>(a, b));
    case Operator::Modulo: return narrow(a - b * floor_div<Wide>(a, b));
    case Operator::Power: return raised(a, b);
    case Operator::ShiftLeft: return narrow(Wide{a} * (Wide{1} << std::min<int64_t>(b, 64)));
    case Operator::ShiftRight: return {a >> std::min<int64_t>(b, 63)};
    case Operator::BitAnd: return {a & b};
    case Operator::BitOr: return {a | b};
    default: return {a ^ b};
  }
}

double on_floats(Operator op, double a, double b) {
  switch (op) {
    case Operator::Add: return a + b;
    case Operator::Subtract: return a - b;
    case Operator::Multiply: return a * b;
    case Operator::Divide: return a / b;
    case Operator::FloorDivide: return std::round((a - on_floats(Operator::Modulo, a, b)) / b);
    case Operator::Modulo: {
      const double rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Operator::Power: return std::pow(a, b);
    default: throw InputError("it takes the bits of a float");
  }
}

Value arithmetic(Operator op, const Value& a, const Value& b) {
  if (op >= Operator::Divide && op <= Operator::Modulo && b.number() == 0)
    throw InputError("it divides by zero");
  const std::optional<int64_t> first = a.integer();
  const std::optional<int64_t> second = b.integer();
  if (first && second && op != Operator::Divide && (op != Operator::Power || *second >= 0))
    return on_integers(op, *first, *second);
  const double result = on_floats(op, a.number(), b.number());
  if (!std::isfinite(result)) throw InputError("its result is not a finite number");
  return {result};
}

bool is_less(const Value& a, const Value& b) {
  if (a.is_text() && b.is_text()) return a.in_c() < b.in_c();
  return a.integer() && b.integer() ? a.integer() < b.integer() : a.number() < b.number();
}

Value joined(Value::List first, const Value::List& second) {
  first.insert(first.end(), second.begin(), second.end());
  if (std::ssize(first) > kLongestList)
    throw InputError("a list has more than {} items", kLongestList);
  return Value::list_of(std::move(first));
}

Value item_of(const Value::List& items, int64_t index) {
  if (index < -std::ssize(items) || index >= std::ssize(items))
    throw InputError("a list of {} has no item {}", items.size(), index);
  return items[index < 0 ? index + std::ssize(items) : index];
}

}  // namespace

bool Value::is_true() const {
  if (is_number()) return number() != 0;
  return is_list() ? !items().empty() : !in_c().empty();
}

std::optional<int64_t> Value::integer() const {
  if (const auto* value = std::get_if<int64_t>(&held)) return *value;
  if (const auto* flag = std::get_if<bool>(&held)) return *flag ? 1 : 0;
  return std::nullopt;
}

int64_t Value::whole() const {
  if (const auto value = integer()) return *value;
  const double value = number();
  if (value != std::trunc(value))
    throw InputError("{} is not a whole number; // and ceil_div round a quotient", show());
  if (std::fabs(value) >= 0x1p63) overflow();
  return static_cast<int64_t>(value);
}

double Value::number() const {
  if (const auto value = integer()) return real(*value);
  if (const auto* value = std::get_if<double>(&held)) return *value;
  throw InputError("{} is not a number", show());
}

const Value::List& Value::items() const {
  if (!is_list()) throw InputError("{} is not a list", show());
  return *std::get<std::shared_ptr<const List>>(held);
}

std::string Value::show() const {
  constexpr size_t kMostShown = 6;
  if (is_text()) return "'" + in_c() + "'";
  if (std::holds_alternative<bool>(held)) return is_true() ? "True" : "False";
  if (!is_list()) return in_c();
  std::vector<std::string> shown(std::min(items().size(), kMostShown));
  for (size_t i = 0; i < shown.size(); ++i)
    shown[i] = items()[i].is_list() ? "[...]" : items()[i].show();
  return fmt::format("[{}{}]", join(shown), items().size() > kMostShown ? ", ..." : "");
}

std::string Value::in_c() const {
  if (const auto value = integer()) return std::to_string(*value);
  if (const auto* text = std::get_if<std::string>(&held)) return *text;
  const std::string digits = fmt::format("{}", number());
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

bool Value::operator==(const Value& other) const {
  if (integer() && other.integer()) return integer() == other.integer();
  if (is_number() && other.is_number()) return number() == other.number();
  return is_list() && other.is_list() ? items() == other.items() : held == other.held;
}

Value operate(Operator op, const Value& a, const Value& b) {
  switch (op) {
    case Operator::Subscript: return item_of(a.items(), b.whole());
    case Operator::Less: return {is_less(a, b)};
    case Operator::LessEqual: return {!is_less(b, a)};
    case Operator::Greater: return {is_less(b, a)};
    case Operator::GreaterEqual: return {!is_less(a, b)};
    case Operator::Equal: return {a == b};
    case Operator::NotEqual: return {a != b};
    case Operator::In: return {std::ranges::count(b.items(), a) > 0};
    case Operator::NotIn: return {std::ranges::count(b.items(), a) == 0};
    default: break;
  }
  if (op == Operator::Add && a.is_list()) return joined(a.items(), b.items());
  return arithmetic(op, a, b);
}

}  // namespace tuneyard::templates
