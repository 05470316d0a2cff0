#include "ir/template/value.h"

#include <algorithm>
#include <array>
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

using List = Value::List;

Value negated(const Value& value) { return operate(Operator::Subtract, {int64_t{0}}, value); }

template <Operator kBetter>
Value extreme(const List& arguments) {
  const List& items = arguments.size() == 1 ? arguments[0].items() : arguments;
  if (items.empty()) throw InputError("an empty list has no least or greatest item");
  const Value* best = items.data();
  for (const Value& each : items) {
    if (operate(kBetter, each, *best).is_true()) best = &each;
  }
  return *best;
}

template <double (*kRound)(double)>
Value rounded(const List& arguments) {
  const Value& value = arguments[0];
  return {(value.integer() ? value : Value{kRound(value.number())}).whole()};
}

template <double (*kFunction)(double)>
Value of_float(const List& arguments) {
  const double result = kFunction(arguments[0].number());
  if (!std::isfinite(result))
    throw InputError("a function is not defined for {}", arguments[0].show());
  return {result};
}

Value range(const List& arguments) {
  const int64_t first = arguments.size() > 1 ? arguments[0].whole() : 0;
  const int64_t end = arguments[arguments.size() > 1 ? 1 : 0].whole();
  const int64_t step = arguments.size() > 2 ? arguments[2].whole() : 1;
  if (step == 0) throw InputError("a range has a step of 0");
  List items;
  for (Wide value = first; step > 0 ? value < end : value > end; value += step) {
    if (std::ssize(items) == kLongestList)
      throw InputError("a range has more than {} items", kLongestList);
    items.push_back({static_cast<int64_t>(value)});
  }
  return Value::list_of(std::move(items));
}

Value sum(const List& arguments) {
  Value total;
  for (const Value& each : arguments[0].items()) total = operate(Operator::Add, total, each);
  return total;
}

constexpr int kAny = 1 << 16;

constexpr std::array kBuiltins{
    Builtin{"abs", 1, 1, [](const List& a) { return a[0].number() < 0 ? negated(a[0]) : a[0]; }},
    Builtin{"ceil", 1, 1, rounded<std::ceil>},
    Builtin{
        "ceil_div", 2, 2,
        [](const List& a) { return negated(operate(Operator::FloorDivide, negated(a[0]), a[1])); }},
    Builtin{"float", 1, 1, [](const List& a) { return Value{a[0].number()}; }},
    Builtin{"floor", 1, 1, rounded<std::floor>},
    Builtin{"int", 1, 1, rounded<std::trunc>},
    Builtin{"len", 1, 1, [](const List& a) { return Value{std::ssize(a[0].items())}; }},
    Builtin{"list", 1, 1, [](const List& a) { return Value::list_of(a[0].items()); }},
    Builtin{"log2", 1, 1, of_float<std::log2>},
    Builtin{"max", 1, kAny, extreme<Operator::Greater>},
    Builtin{"min", 1, kAny, extreme<Operator::Less>},
    Builtin{"pow", 2, 2, [](const List& a) { return operate(Operator::Power, a[0], a[1]); }},
    Builtin{"range", 1, 3, range},
    Builtin{"round", 1, 1, rounded<std::nearbyint>},
    Builtin{"sqrt", 1, 1, of_float<std::sqrt>},
    Builtin{"sum", 1, 1, sum}};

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

std::span<const Builtin> builtins() { return kBuiltins; }

}  // namespace tuneyard::templates
