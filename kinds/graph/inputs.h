// Inputs and weights for a graph, which travels without its own.
#pragma once

#include "harness/trial_tensor.h"
#include "ir/graph/graph.h"

namespace tuneyard {

/// Room for a root, as a flat tensor. It holds bytes if kernels do not have the root's type.
std::unique_ptr<TrialTensor> allocate(const graph::Value& value, TrialMemory& memory);

/// Weights are drawn so that a deep network's values neither die out nor overflow, and vectors,
/// which may be variances, are positive.
std::unique_ptr<TrialTensor> make_up(const graph::Value& value, TrialMemory& memory,
                                     Random& random);

}  // namespace tuneyard
