// Inputs and weights for a graph, which travels without its own.
#pragma once

#include "harness/trial_tensor.h"
#include "ir/graph/graph.h"

namespace tuneyard {

/// Room for a root, as a flat tensor. It holds bytes if kernels do not have the root's type.
std::unique_ptr<TrialTensor> allocate(const graph::Value& value, TrialMemory& memory);

/// By value: the most terms of a product that multiplies it, if it is an input, with a computed
/// value, and else 1. A training pass takes its weights as such inputs.
std::vector<double> fan_ins_of_inputs(const graph::Graph& graph);

/// Weights, and inputs with a fan-in, are drawn so that a deep network's values neither die out nor
/// overflow. Weights that are vectors, which may be variances, are positive.
std::unique_ptr<TrialTensor> make_up(const graph::Value& value, TrialMemory& memory, Random& random,
                                     double fan_in = 1);

}  // namespace tuneyard
