// The values, operators and functions of a template's formulas. The rules are Python's, since T1
// files are written in it, except that an integer has 64 bits.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tuneyard::templates {

/// Whatever is asked of the wrong kind of value throws InputError.
struct Value {
  using List = std::vector<Value>;

  std::variant<int64_t, bool, double, std::string, std::shared_ptr<const List>> held;

  static Value list_of(List items) { return {std::make_shared<const List>(std::move(items))}; }

  bool is_list() const { return std::holds_alternative<std::shared_ptr<const List>>(held); }
  bool is_text() const { return std::holds_alternative<std::string>(held); }
  bool is_number() const { return !is_list() && !is_text(); }
  bool is_true() const;

  /// Of an integer or a bool.
  std::optional<int64_t> integer() const;
  /// The same, or of a float with no fraction.
  int64_t whole() const;
  double number() const;
  const List& items() const;

  /// As a formula would have it.
  std::string show() const;
  /// As a #define has it: a bool is 0 or 1, and a text has no quotes.
  std::string in_c() const;

  bool operator==(const Value& other) const;
};

enum class Operator : uint8_t {
  Add,
  Subtract,
  Multiply,
  Divide,
  FloorDivide,
  Modulo,
  Power,
  ShiftLeft,
  ShiftRight,
  BitAnd,
  BitOr,
  BitXor,
  Subscript,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  Equal,
  NotEqual,
  In,
  NotIn,
};

inline constexpr int64_t kLongestList = 1 << 16;

/// Throws InputError, also for an overflow and a division by zero.
Value operate(Operator op, const Value& a, const Value& b);

/// A function that a formula may call.
struct Builtin {
  std::string_view name;
  int fewest;  ///< Of its arguments.
  int most;
  Value (*call)(const Value::List& arguments);  ///< Throws InputError.
};

std::span<const Builtin> builtins();

}  // namespace tuneyard::templates
