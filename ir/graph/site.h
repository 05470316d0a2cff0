// What a lowering rule works with: one node's arguments, and the def to add statements to.
// All of it throws InputError on what it does not expect, which leaves the node to LibTorch.
#pragma once

#include <string>
#include <vector>

#include "ir/graph/def_writer.h"

namespace tuneyard::graph {

/// Exact, and of the type `type`.
std::string literal(double number, ScalarType type);
std::string literal(const Argument& number, ScalarType type);
/// `value`, which is of the type `from`, converted as PyTorch does.
std::string converted(const std::string& value, ScalarType from, ScalarType to);

class Site {
 public:
  Site(DefWriter& writer, const Node& lowered);

  const Argument& argument(std::string_view name) const;
  /// Whether the argument is there and is not None.
  bool has(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  bool flag(std::string_view name) const { return has(name) && integer(name) != 0; }
  double number(std::string_view name) const;
  /// A bare integer counts as a list of one, and None as an empty one.
  Shape integers(std::string_view name) const;
  /// `count` of them, where one stands for all.
  Shape integers(std::string_view name, int count) const;
  /// `number` counted from the front.
  static int axis(int64_t number, int rank);

  int id(std::string_view name) const;
  const Value& value(std::string_view name) const { return def.graph().values[id(name)]; }
  Array array(std::string_view name) { return def.read(id(name)); }

  /// An element as a number of the type `work`, after rounding to `type`.
  std::string element(const Array& array, const Subscripts& at) const;
  /// A tensor that broadcasts to the result, or a number, in the type `as`.
  std::string operand(std::string_view name, const Subscripts& at, ScalarType as);
  /// Likewise, as `element` gives it, so a number too is rounded to `type`.
  std::string operand(std::string_view name, const Subscripts& at);
  /// The factor "name * " for a sum's term, rounded to `precision`, or nothing if the argument is 1
  /// or absent.
  std::string factor(std::string_view name, ScalarType precision) const;
  /// Whether eager would run the node on a GPU, whose kernels round in other places than the CPU's.
  bool is_for_gpu() const { return result.device != "cpu"; }

  /// Adds a tensor of the type `work`.
  Array temporary(const Space& over, const std::string& value);
  Array reduction(const Space& over, const std::string& assignment, const std::string& term,
                  const Space& reduced);
  /// Gives the result the element `value` at `space.at`.
  void define(const std::string& value) { def.define(node.outputs[0], space, value); }

  DefWriter& def;
  const Node& node;
  const Value& result;
  const ScalarType type;  ///< The result's.
  const ScalarType work;  ///< The type that it is computed in.
  const int rank;
  Space space;  ///< Over the result.
};

/// Throws unless PyTorch would broadcast `shape` to `whole`.
void require_broadcast(const Shape& shape, const Shape& whole);

}  // namespace tuneyard::graph
