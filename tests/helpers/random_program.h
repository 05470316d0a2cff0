#pragma once

#include <cstdint>

#include "ir/workload.h"

namespace tuneyard::test {

/// A valid program on awkward sizes. Over many seeds it uses every type, reduction and kind of
/// subscript, with guards, gathers, partial ranges, updates in place and strided inputs.
Workload random_program(uint64_t seed);

}  // namespace tuneyard::test
