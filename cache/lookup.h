// Finds the winner for a key, or says why there is none.
#pragma once

#include <optional>

#include "cache/store.h"

namespace tuneyard {

struct Lookup {
  /// The key's own record, else the newest that differs only in versions; in either case one whose
  /// options are legal now.
  std::optional<WinnerRecord> record;
  /// The winner, or the default schedule with the reason for the miss.
  Answer answer;

  /// Whether `request` can be answered with this, without measuring.
  bool settles(const JobRequest& request) const;
};

Lookup look_up(const Store& store, const Key& key, const Space& space);

/// A device for each hardware class that has a winner for the workload.
std::vector<Device> devices_with_winners(const Store& store, const Analysis& analysis,
                                         Timing timing);

}  // namespace tuneyard
