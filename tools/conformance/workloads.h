// The workloads that generated code is checked on: random ones, and the suite's at small sizes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/analysis.h"

namespace tuneyard::conformance {

/// A valid program on awkward sizes. Over many seeds it uses every type, reduction and kind of
/// subscript, with guards, gathers, partial ranges, updates in place and strided inputs.
Workload random_program(uint64_t seed);

/// A product of tensors in the forms that a GPU treats specially: mostly 16-bit, in either layout,
/// batched, convolved, padded or chained, on sizes that are and are not whole vectors.
Workload random_contraction(uint64_t seed);

/// Reductions that depend on reductions: attention with any mask, bias and grouping, softmax and
/// variance, written in the ways that people write them, and in some that cannot be swept.
Workload random_sweep(uint64_t seed);

/// `workload`, whose source has one def, with bounds around some of its sizes. Nothing if the def
/// cannot have those.
std::optional<Workload> with_random_bounds(Workload workload, uint64_t seed);

/// The names of the defs in examples/suite/kernels.tc.
std::vector<std::string> suite_entries();

/// One of them, from the text of that file, on sizes small enough to interpret. Awkward sizes leave
/// a remainder in every tile and vector. The others are multiples of 8, which GPUs load in vectors.
Workload small_workload(const std::string& suite, const std::string& entry, bool is_awkward);

}  // namespace tuneyard::conformance
