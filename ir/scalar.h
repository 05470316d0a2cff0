// The language's types, and its arithmetic on single values, for the interpreter and for folding
// constants.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ir/op.h"
#include "support/numbers.h"

namespace tuneyard {

enum class ScalarType : uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

std::string_view name_of(ScalarType type);
/// Knows the aliases `int`, `half`, `float` and `double` too.
std::optional<ScalarType> scalar_type_named(std::string_view name);
int bytes_of(ScalarType type);

constexpr bool is_float(ScalarType type) { return type >= ScalarType::Float16; }
constexpr bool is_16_bit_float(ScalarType type) {
  return type == ScalarType::Float16 || type == ScalarType::BFloat16;
}
constexpr bool is_signed_integer(ScalarType type) {
  return type >= ScalarType::Int8 && type <= ScalarType::Int64;
}
constexpr bool is_integer(ScalarType type) { return type != ScalarType::Bool && !is_float(type); }

/// The type in which values of `type` are held between a load and a store.
constexpr ScalarType compute_type(ScalarType type) {
  return is_16_bit_float(type) ? ScalarType::Float32 : type;
}

ScalarType signed_integer_of(int bytes);
/// The type of an operation on `a` and `b`.
ScalarType promote(ScalarType a, ScalarType b);

/// The ends of an integer type or of bool.
Wide lowest_of(ScalarType type);
Wide highest_of(ScalarType type);

/// A value whose type is known from elsewhere. Floats use `real`; the rest use `integer`, a
/// uint64 by its bits.
struct Scalar {
  int64_t integer = 0;
  double real = 0;
};

/// The value of an integer or bool.
Wide widen(Scalar value, ScalarType type);
/// `value` modulo the size of an integer type; for bool, whether it is not zero.
Scalar wrap(Wide value, ScalarType type);
double to_double(Scalar value, ScalarType type);

/// To the nearest value of a float type, ties to even. 16-bit types go by way of float32.
double round_to(double value, ScalarType type);

/// Floats become integers by truncation, saturating, with NaN as 0.
Scalar convert(Scalar value, ScalarType from, ScalarType to);

/// An operation from Negate to Or on operands of `type`. Unary ones ignore `b`.
Scalar apply(Op op, ScalarType type, Scalar a, Scalar b);

/// Where a reduction by Add, Multiply, Min or Max starts.
Scalar identity_of(Op reduction, ScalarType type);

Scalar load_scalar(const void* address, ScalarType type);
void store_scalar(void* address, ScalarType type, Scalar value);

}  // namespace tuneyard
