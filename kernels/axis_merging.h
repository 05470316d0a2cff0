// Merges neighbouring axes that every access walks together, such as an image's rows and columns
// in a pointwise stage. Vectors and tiles then run across the ends of short rows.
#pragma once

#include <vector>

#include "kernels/fusion.h"

namespace tuneyard {

/// Changes extents only: the outer axis is left with 1, and the inner one's subscript runs past
/// its dimension to the same addresses. A merge is made only if it holds under every fusion that
/// `infos` allows.
void merge_axes(Pipeline& pipeline, const std::vector<FusionInfo>& infos);

}  // namespace tuneyard
