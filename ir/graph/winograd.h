// Winograd's F(2×2, 3×3) gives four elements of a convolution with 16 products for each channel,
// in the place of 36. Larger tiles would save more, but round worse, and mix in elements from
// outside a result's own window.
//
// Its differences turn an infinite input into NaN. So where a result is not finite, the kernel
// computes it again directly.
#pragma once

#include "ir/graph/rules.h"

namespace tuneyard::graph {

/// Whether it gains, for a convolution with a stride and a dilation of 1 and no groups. `outputs`
/// is the shape of that convolution's result.
bool suits_winograd(NodeBuilder& node, const Shape& outputs);

/// The result's element, before any bias. `before` is the padding above and to the left.
Term winograd_sum(NodeBuilder& node, const Shape& before);

/// An element of the filters' gradient, at `domain.at`.
Term winograd_filter_gradient(NodeBuilder& node, const Shape& before, const Domain& domain);

}  // namespace tuneyard::graph
