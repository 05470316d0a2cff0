// A reference for kernels in which one output element depends on too much to interpret, such as a
// loss summed over a large matrix product.
//
// Generated code computes every tensor once. In the order in which they are finished, each is
// compared with the interpreter on a spread of elements, and from then on the interpreter reads it
// instead of computing it. So every statement is still held to the interpreter, a step at a time.
#pragma once

#include <vector>

#include "harness/trial_tensor.h"
#include "ir/interpreter.h"

namespace tuneyard {

/// Does nothing if a single output element takes about `effort` steps or fewer, or if `memory`
/// cannot compute. Throws Error if a tensor is wrong or cannot be computed, and InputError if the
/// inputs lead outside a tensor.
void supply_intermediates(const Kernel& kernel, TrialMemory& memory,
                          const std::vector<TrialTensor*>& inputs, Interpreter& interpreter,
                          int64_t effort);

}  // namespace tuneyard
