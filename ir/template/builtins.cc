#include "ir/template/builtins.h"

#include <array>
#include <cmath>

#include "support/error.h"
#include "support/numbers.h"

namespace tuneyard::templates {
namespace {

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

std::span<const Builtin> builtins() { return kBuiltins; }

}  // namespace tuneyard::templates
