// The statements of a def that is being written.
#pragma once

#include <string>
#include <vector>

#include "ir/graph/arrays.h"

namespace tuneyard::graph {

struct DefStatement {
  std::string tensor;  ///< No other name in the def ends with it.
  Space space;
  std::string assignment;
  std::string value;
  Space reduced;
  bool is_output = false;
  std::vector<std::string> bindings;  ///< As in "t3 = ...".

  std::string text() const;
};

/// Turns a statement into a `where` name of the one statement that reads it, if that reads it only
/// at the element that it writes. The kernel compiler inlines only what is read once, so without
/// this the many reads in a GELU would keep it from being a matrix product's epilogue.
void bind_pointwise_chains(std::vector<DefStatement>& statements);

}  // namespace tuneyard::graph
