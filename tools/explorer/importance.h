// Which mapping options the times of a search depend on.
#pragma once

#include <string>
#include <vector>

#include "tunable/space.h"

namespace tuneyard::explorer {

struct TimedOptions {
  Options options;
  double seconds = 0;  ///< Above 0.
};

struct Importance {
  struct Level {
    OptionValue value;
    int64_t trials = 0;
    double best_seconds = 0;
    double median_seconds = 0;
  };

  std::string name;
  /// Of the variance in log time among the trials that have this option, the share that its value
  /// accounts for, less what chance would give; scaled by the share of trials that have it.
  double share = 0;
  std::vector<Level> levels;  ///< In the order of their values.
};

/// For each option that took several values, the weightiest first. A search changes several options
/// at once and dwells on good values, so this shows association, and not cause.
std::vector<Importance> importance_of(const std::vector<TimedOptions>& trials);

}  // namespace tuneyard::explorer
