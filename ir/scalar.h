// The language's arithmetic on single values, for the interpreter and for folding constants.
#pragma once

#include <cstdint>

#include "ir/op.h"
#include "ir/scalar_type.h"

namespace tuneyard {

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
