// Finds the winner for a key, or says why there is none.
#pragma once

#include <optional>

#include "cache/relatives.h"

namespace tuneyard {

struct Lookup {
  /// Of the records that differ from the key only in versions, and whose options are legal now: a
  /// pin, else a complete one; and then the key's own, else the newest.
  std::optional<WinnerRecord> record;
  Baseline baseline;  ///< The best of all those versions.
  /// The winner, or the default schedule with the reason for the miss.
  Answer answer;

  /// Whether `request` needs no search.
  bool settles(const JobRequest& request) const;
  /// Whether `request` needs a provisional winner timed again, and no further candidates.
  bool only_needs_retiming(const JobRequest& request) const;
  /// Whether a search's new winner takes the place of this one.
  bool yields_to(const Winner& winner) const;
};

/// `records` are those with the key's prefix. A miss is left unexplained.
Lookup choose_among(std::vector<WinnerRecord> records, const Key& key, const Space& space);

/// `relatives` are winners with the key's structure.
void explain_miss(const std::vector<WinnerRecord>& relatives, const Key& key, Answer& answer);

Lookup find_winner(const CacheReader& store, const Key& key, const Space& space);
/// The same, and it explains a miss, which takes far longer.
Lookup look_up(const CacheReader& store, const Key& key, const Space& space);

/// A device for each hardware class on which the workload has one of `records`, which must have
/// its structure. The newest comes first.
std::vector<Device> devices_among(std::vector<WinnerRecord> records, const Summary& summary,
                                  Timing timing);
/// The same, among all the winners of `store`.
std::vector<Device> devices_with_winners(const CacheReader& store, const Summary& summary,
                                         Timing timing);

}  // namespace tuneyard
