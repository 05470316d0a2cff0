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

}  // namespace tuneyard
