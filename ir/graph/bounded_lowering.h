// Regions of a graph whose sizes vary, as kernels with bounds.
//
// The rules know only numbers. So a region is lowered twice, at sizes for which no two extents
// coincide by chance. It has one kernel for all sizes if the two texts differ only in numbers that
// a formula of the graph explains. Formulas that look alike at both sizes may differ elsewhere, as
// min(s0, 16) and 16 do, so that is tried at many more, and checked for those of each call.
#pragma once

#include <array>

#include "ir/graph/lowering.h"
#include "ir/graph/sizes.h"

namespace tuneyard::graph {

bool keeps_ties(const Lowered& region, const Numbers& numbers);

class BoundedLowering {
 public:
  /// `graph` has sizes, and must outlive it.
  explicit BoundedLowering(const Graph& graph);

  /// The graph at the lesser of the two sizes, where equal numbers are equal at all sizes.
  const Graph& generic() const { return twins_[0]; }

  /// As `graph::lower`. The workload has the graph's typical sizes.
  Lowered lower(const std::vector<int>& nodes, Algorithm algorithm) const;

 private:
  const Graph& graph_;
  std::array<Graph, 2> twins_;
  std::vector<Numbers> samples_;  // From all over the bounds.
};

}  // namespace tuneyard::graph
