#pragma once

#include <cstdint>

#include "ir/analysis.h"

namespace tuneyard::conformance {

/// A valid program on awkward sizes. Over many seeds it uses every type, reduction and kind of
/// subscript, with guards, gathers, partial ranges, updates in place and strided inputs.
Workload random_program(uint64_t seed);

/// A product of tensors in the forms that a GPU treats specially: mostly 16-bit, in either layout,
/// batched, convolved, padded or chained, on sizes that are and are not whole vectors.
Workload random_contraction(uint64_t seed);

}  // namespace tuneyard::conformance
