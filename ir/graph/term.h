// The typed expressions that lowering rules build with C++'s operators, and their subscripts. A
// value's tensor in a kernel has no axis of extent 1, and has the rest in the order of their
// strides.
//
// A kernel's cache key is a hash of these trees as they are, so `a * b` in the place of `b * a`
// misses in users' caches. `./dev dump` shows whether a change does.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace tuneyard::graph {

/// Unlike an Expr it is never folded, and its extents can become the names of sizes. That gives the
/// regions of all shapes one structure, by which the cache finds a winner for a similar shape.
struct Term {
  Term() = default;
  // NOLINTBEGIN(google-explicit-constructor): so that a formula can say `x + 1`.
  Term(int number) : integer(number) {}
  Term(int64_t number) : integer(number) {}
  Term(double number) : type(ScalarType::Float32), real(number) {}
  // NOLINTEND(google-explicit-constructor)
  Term(bool) = delete;
  Term(Op operation, ScalarType result, std::string named, std::vector<Term> operands = {})
      : op(operation), type(result), name(std::move(named)), args(std::move(operands)) {}

  /// Whether they are the same tree. `equal` compares values.
  bool operator==(const Term&) const = default;

  Op op = Op::Constant;
  ScalarType type = ScalarType::Int32;
  std::string name;  ///< Of the tensor or the function; for Op::Index, of an index or a binding.
  std::vector<Term> args;
  int64_t integer = 0;
  double real = 0;
  bool is_extent = false;
  bool is_bracketed = false;
};

/// A number for which an input's size stands, if the kernel has one of that value.
Term extent(int64_t number);
Term bracketed(Term term);
/// An operation from Negate to Select.
Term operation(Op op, std::vector<Term> args);
/// Of one of the language's functions, on floats of one type.
Term call(std::string function, std::vector<Term> args);
Term cast(const Term& value, ScalarType type);
/// As PyTorch converts it; `value` itself if it has the type.
Term converted(const Term& value, ScalarType type);

inline Term operator-(const Term& a) { return operation(Op::Negate, {a}); }
inline Term operator!(const Term& a) { return operation(Op::Not, {a}); }
inline Term operator+(const Term& a, const Term& b) { return operation(Op::Add, {a, b}); }
inline Term operator-(const Term& a, const Term& b) { return operation(Op::Subtract, {a, b}); }
inline Term operator*(const Term& a, const Term& b) { return operation(Op::Multiply, {a, b}); }
inline Term operator/(const Term& a, const Term& b) { return operation(Op::Divide, {a, b}); }
inline Term operator%(const Term& a, const Term& b) { return operation(Op::Modulo, {a, b}); }
inline Term operator<(const Term& a, const Term& b) { return operation(Op::Less, {a, b}); }
inline Term operator<=(const Term& a, const Term& b) { return operation(Op::LessEqual, {a, b}); }
inline Term operator>(const Term& a, const Term& b) { return b < a; }
inline Term operator>=(const Term& a, const Term& b) { return b <= a; }
inline Term operator&&(const Term& a, const Term& b) { return operation(Op::And, {a, b}); }
inline Term operator||(const Term& a, const Term& b) { return operation(Op::Or, {a, b}); }
inline Term equal(const Term& a, const Term& b) { return operation(Op::Equal, {a, b}); }
inline Term unequal(const Term& a, const Term& b) { return operation(Op::NotEqual, {a, b}); }
inline Term min(const Term& a, const Term& b) { return operation(Op::Min, {a, b}); }
inline Term max(const Term& a, const Term& b) { return operation(Op::Max, {a, b}); }
inline Term select(const Term& condition, const Term& taken, const Term& otherwise) {
  return operation(Op::Select, {condition, taken, otherwise});
}

/// Its size in signs and brackets. Where statements are cut depends on it, and so do cache keys.
int64_t weight_of(const Term& term);

/// In the kernel language. `sizes` has the names of extents.
std::string to_text(const Term& term, const std::map<int64_t, std::string>& sizes);

/// One for each axis of a value.
using Subscripts = std::vector<Term>;

/// `factor * outer + inner`.
Term combined(int64_t factor, const Term& outer, const Term& inner = 0);
/// `subscript + offset`.
Term shifted(const Term& subscript, int64_t offset);

/// The axes that are longer than 1, outermost first. Those of stride 0 lead.
std::vector<int> physical_axes(const Shape& shape, const Shape& strides);
/// The extents of a value's tensor.
Shape physical_extents(const Value& value);
/// The strides of a tensor that has no gaps, and has its axes in the order `axes`.
Shape strides_in_order(const Shape& shape, const std::vector<int>& axes);

/// Indices that run over a shape.
struct Domain {
  Shape shape;
  Shape strides;              ///< Of a tensor that is written over it.
  std::vector<Term> indices;  ///< Outermost first.
  Shape extents;              ///< By index.
  Subscripts at;              ///< By axis of `shape`.

  /// The indices are in the order of the strides `layout`, and their names start with `letter`.
  static Domain over(const Shape& shape, const Shape& layout, char letter = 'i');
  static Domain dense(const Shape& shape) { return over(shape, dense_strides(shape)); }
  /// For the indices that a statement reduces.
  static Domain reducing(const Shape& shape) { return over(shape, dense_strides(shape), 'r'); }
};

/// A value's elements within a kernel's tensor.
struct TensorRef {
  /// A subscript of the tensor, which is affine in the value's.
  struct Axis {
    int64_t offset = 0;
    Shape factors;
    // In a blocked layout it is that over the first, or that modulo the second.
    int64_t divisor = 0;
    int64_t modulus = 0;
  };

  std::string name;
  ScalarType type = ScalarType::Float32;
  Shape shape;
  std::vector<Axis> axes;

  /// A read. It broadcasts: `subscripts` line up with the last axes, and are ignored for an extent
  /// of 1.
  Term at(const Subscripts& subscripts) const;
};

/// How a view is read from a dense tensor of `extents`; nothing if no affine subscripts do it.
std::optional<std::vector<TensorRef::Axis>> axes_of_view(const Shape& shape, const Shape& strides,
                                                         int64_t offset, const Shape& extents);

}  // namespace tuneyard::graph
