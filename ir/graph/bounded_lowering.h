// Regions of a graph whose sizes vary, as kernels with bounds.
//
// The rules know only numbers. So a region is lowered twice, at sizes so odd that no two numbers
// coincide by chance. It has one kernel for all sizes if the two texts differ only in numbers that
// a formula of the graph explains.
#pragma once

#include <array>

#include "ir/graph/lowering.h"

namespace tuneyard::graph {

class BoundedLowering {
 public:
  /// `graph` has sizes, and must outlive it.
  explicit BoundedLowering(const Graph& graph);

  /// The graph at the lesser of the odd sizes, where equal numbers are equal at all sizes.
  const Graph& generic() const { return twins_[0]; }

  /// As `graph::lower`. The workload has the graph's typical sizes.
  Lowered lower(const std::vector<int>& nodes) const;

 private:
  const Graph& graph_;
  std::array<Graph, 2> twins_;
};

}  // namespace tuneyard::graph
