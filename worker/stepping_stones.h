// A reference for kernels in which one output element depends on too much to interpret, such as a
// loss summed over a large matrix product.
//
// Generated code computes every tensor once. In the order in which they are finished, each is
// compared with the interpreter on a spread of elements, and from then on the interpreter reads it
// instead of computing it. So every statement is still held to the interpreter, a step at a time.
#pragma once

#include <vector>

#include "ir/interpreter.h"

namespace tuneyard {

/// Does nothing if a single output element takes about `effort` steps or fewer, or on a GPU box
/// with no C compiler. Throws Error if a tensor is wrong or cannot be computed, and InputError if
/// the inputs lead outside a tensor.
void lay_stepping_stones(const Kernel& kernel, const std::vector<Tensor>& inputs,
                         Interpreter& interpreter, int64_t effort);

/// The step of a walk through `count` elements that spreads evenly and in the end reaches all.
int64_t spreading_step(int64_t count);

}  // namespace tuneyard
