#pragma once

#include <string>
#include <vector>

#include "ir/analysis.h"

namespace tuneyard::conformance {

/// The names of the defs in examples/suite/kernels.tc.
std::vector<std::string> suite_entries();

/// One of them, from the text of that file, on sizes small enough to interpret. Awkward sizes leave
/// a remainder in every tile and vector. The others are multiples of 8, which GPUs load in vectors.
Workload small_workload(const std::string& suite, const std::string& entry, bool is_awkward);

}  // namespace tuneyard::conformance
