// The language's built-in functions, other than min and max, which are operations.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "ir/expr.h"

namespace tuneyard {

using FunctionArguments = std::array<long double, 4>;

struct Function {
  /// How closely an implementation must agree with `reference`.
  enum class Accuracy {
    Exact,     ///< Correctly rounded.
    Relative,  ///< To a few units in the last place of the result.
    Absolute,  ///< The same, or of 1 if that is more: the function has zeros away from 0.
  };

  std::string_view name;
  int arity;
  Accuracy accuracy;
  /// For the interpreter. Generated code has its own implementations.
  long double (*reference)(const FunctionArguments&);
};

/// A function's position in this list is the `id` of its calls.
std::span<const Function> functions();

std::optional<int> function_named(std::string_view name);
bool is_call(const Expr& expr, std::string_view name);
/// The value of a float that has no index and no read, even if it has calls.
std::optional<double> constant_value(const ExprPtr& expr);

}  // namespace tuneyard
