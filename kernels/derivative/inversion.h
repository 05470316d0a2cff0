// A statement can only gather, and a gradient scatters to wherever its read gathered from. So the
// read's subscripts are solved for the iterations that reach a given element.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/kernel.h"

namespace tuneyard::derivative {

/// The iterations for the element `e0`, `e1` and so on, as parts of a statement.
struct Inversion {
  /// Names for the axes that follow from it, each of which needs only those before it.
  std::vector<std::string> bindings;
  std::map<std::string, int64_t> free;  ///< The extent of each index that is left to sum over.
  std::vector<std::string> conditions;
  /// If not, some subscript is only compared, so each element goes through all of its iterations.
  bool is_solved = true;
};

std::string element_index(int dimension);

/// `extents` are those of the axes, and `shape` that of the buffer.
Inversion invert(const ExprPtr& read, const Shape& extents, const Shape& shape);

}  // namespace tuneyard::derivative
