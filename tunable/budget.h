#pragma once

#include <cstdint>
#include <limits>

namespace tuneyard {

/// A search ends at whichever limit it reaches first. Earlier searches for the same key count.
struct Budget {
  static constexpr int64_t kAnyTrials = std::numeric_limits<int32_t>::max();
  static constexpr double kAnyTime = std::numeric_limits<double>::infinity();

  int64_t trials = kAnyTrials;
  double seconds = kAnyTime;
};

inline constexpr int kDefaultLevel = 3;
inline constexpr int kHighestLevel = 5;

/// Level 0 has no trials. Throws InputError for a level that does not exist.
/// A planned workload's is for all its parts together.
Budget budget_of_level(int64_t level, bool is_planned = false);

}  // namespace tuneyard
