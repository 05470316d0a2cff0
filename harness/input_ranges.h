// Where the made-up values of a workload's inputs are drawn from.
#pragma once

#include <optional>
#include <vector>

#include "ir/analysis.h"

namespace tuneyard {

struct InputRange {
  /// Half-open, unless both are the same value.
  Scalar low;
  Scalar high;
  /// The user gave it, or it keeps subscripts in range, so no value may come from elsewhere.
  bool binding = false;
};

/// One per input: what `workload` states, else for integers that end up in subscripts the extent
/// they index, else a small range around zero. Throws InputError for a stated range that is wrong.
std::vector<InputRange> input_ranges(const Kernel& kernel, const Workload& workload);
/// `stated` is as in "0:1000", or empty for a small range around zero. Throws InputError.
InputRange input_range(const std::string& stated, const TensorInfo& input);

}  // namespace tuneyard
