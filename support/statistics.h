#pragma once

#include <algorithm>
#include <vector>

#include "support/error.h"

namespace tuneyard {

inline double median(std::vector<double> values) {
  invariant(!values.empty(), "the median of nothing");
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// The range of the middle half of positive `values`, over their median.
inline double relative_spread(std::vector<double> values) {
  invariant(!values.empty(), "the spread of nothing");
  std::ranges::sort(values);
  const size_t quarter = values.size() / 4;
  return (values[values.size() - 1 - quarter] - values[quarter]) / median(values);
}

}  // namespace tuneyard
