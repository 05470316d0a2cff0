#pragma once

#include <cstdint>

namespace tuneyard {

/// The operations of expressions. Syntax trees, typed expressions and loop nests share them.
enum class Op : uint8_t {
  Constant,
  Index,
  Read,
  Cast,
  RoundToFloat16,  ///< float32 to float32
  RoundToBFloat16,
  Negate,
  Not,
  Add,
  Subtract,
  Multiply,
  Divide,
  Modulo,
  Min,
  Max,
  Less,
  LessEqual,
  Equal,
  NotEqual,
  And,
  Or,
  Select,
  Call,
};

constexpr bool is_comparison(Op op) { return op >= Op::Less && op <= Op::NotEqual; }

/// Whether the first operand decides which of the others are evaluated.
constexpr bool is_lazy(Op op) { return op == Op::And || op == Op::Or || op == Op::Select; }

}  // namespace tuneyard
