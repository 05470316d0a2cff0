// Between a value's axes and those of a tensor in a def, which has none of extent 1 and has the
// rest in the order of their strides.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace tuneyard::graph {

/// Throws InputError with `reason`, which is how the lowering says that it cannot be sure.
void require(bool holds, std::string_view reason);

/// Expressions, one for each axis of a value. Each can stand as an operand without more brackets.
using Subscripts = std::vector<std::string>;

/// Stands for `extent` in a statement, until DefWriter knows whether an input's size names it.
std::string size_text(int64_t extent);
/// `factor * outer + inner`.
std::string combined(int64_t factor, const std::string& outer, const std::string& inner);
/// `subscript + offset`.
std::string shifted(const std::string& subscript, int64_t offset);

/// The axes that are longer than 1, outermost first. Those of stride 0 lead.
std::vector<int> physical_axes(const Shape& shape, const Shape& strides);
/// The strides of a tensor that has no gaps, and has its axes in the order `axes`.
Shape strides_in_order(const Shape& shape, const std::vector<int>& axes);

/// Indices that run over a shape.
struct Space {
  Shape shape;
  Shape strides;                     ///< Of a tensor that is written over it.
  std::vector<std::string> indices;  ///< Outermost first.
  Shape extents;                     ///< By index.
  Subscripts at;                     ///< By axis of `shape`.

  /// The indices are in the order of the strides `layout`, and their names start with `letter`.
  static Space over(const Shape& shape, const Shape& layout, char letter = 'i');
  /// For the indices that a statement reduces.
  static Space reducing(const Shape& shape) { return over(shape, dense_strides(shape), 'r'); }
};

/// A value's elements within a tensor of a def.
struct Array {
  /// A subscript of the tensor, which is affine in the value's.
  struct Axis {
    int64_t offset = 0;
    Shape factors;
  };

  std::string name;
  ScalarType type = ScalarType::Float32;
  Shape shape;
  std::vector<Axis> axes;

  /// A read. It broadcasts: `subscripts` may have more in front, and are ignored for an extent
  /// of 1.
  std::string at(const Subscripts& subscripts) const;
};

/// How a view is read from a dense tensor of `extents`; nothing if no affine subscripts do it.
std::optional<std::vector<Array::Axis>> axes_of_view(const Shape& shape, const Shape& strides,
                                                     int64_t offset, const Shape& extents);

/// The extents of a value's tensor.
Shape physical_extents(const Value& value);

}  // namespace tuneyard::graph
