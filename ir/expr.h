// Typed expressions. They are immutable and may be shared. Every conversion is explicit, so the
// operands of an operation have one type, and that is never a 16-bit float.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "ir/op.h"
#include "ir/scalar.h"
#include "support/source.h"

namespace tuneyard {

struct Expr;
using ExprPtr = std::shared_ptr<const Expr>;

struct Expr {
  Op op = Op::Constant;
  ScalarType type = ScalarType::Int32;
  int id = 0;  ///< The index, the tensor that is read, or the function that is called.
  std::vector<ExprPtr> args;
  Scalar value;  ///< Of a constant.

  /// A read has a bit here for each subscript that must be checked when the kernel runs.
  uint32_t checked = 0;
  /// A read that is in range only where the conditions around it let it happen.
  bool guarded = false;
  /// A float32 exp2 that gives a rescaled sum's weights. Its argument is at most 0, and it may
  /// flush what is too small to be normal.
  bool is_weight = false;
  Span span;  ///< Of a read.

  // Derived by `make_expr`.
  uint64_t indices = 0;  ///< A bit for each index that it depends on.
  int64_t size = 1;      ///< Nodes, counting shared ones each time.
  int depth = 1;
  bool may_fault = false;  ///< It holds a read that may not be made speculatively.

  bool uses(int index) const { return ((indices >> index) & 1) != 0; }
};

/// Folds operations whose operands are all constant, except calls.
ExprPtr make_expr(Expr expr);

ExprPtr make_constant(ScalarType type, Scalar value);
ExprPtr make_int32(int64_t value);
ExprPtr make_index(int id);
ExprPtr make_read(int tensor, ScalarType type, std::vector<ExprPtr> subscripts);
/// An operation from Negate to Select.
ExprPtr make_operation(Op op, std::vector<ExprPtr> args);
/// Converts as a store to `type` would: a 16-bit float is rounded, and held in float32.
ExprPtr make_cast(const ExprPtr& value, ScalarType type);

/// `expr` with other operands.
ExprPtr with_args(const ExprPtr& expr, std::vector<ExprPtr> args);

/// Rebuilds `expr` from the leaves up, passing each rebuilt node through `change`.
ExprPtr rewrite(const ExprPtr& expr, const std::function<ExprPtr(const ExprPtr&)>& change);

/// Puts `values[i]` in the place of index i.
ExprPtr substitute(const ExprPtr& expr, const std::vector<ExprPtr>& values);

/// Puts `to` in the place of each part that is the same as `from`.
ExprPtr replace(const ExprPtr& expr, const ExprPtr& from, const ExprPtr& to);
/// Visits every node, operands first.
void for_each_node(const ExprPtr& expr, const std::function<void(const ExprPtr&)>& visit);

/// The different reads in `expr`, in order of appearance.
std::vector<ExprPtr> reads_in(const ExprPtr& expr);
/// Whether it reads no tensor.
inline bool is_of_indices(const ExprPtr& expr) { return reads_in(expr).empty(); }
/// Whether some part of it is evaluated only if another has a certain value.
bool has_condition(const ExprPtr& expr);

/// Whether the two compute the same thing in the same way.
bool same(const ExprPtr& a, const ExprPtr& b);

}  // namespace tuneyard
