// Finds the winner for a key, or says why there is none.
#pragma once

#include <optional>

#include "cache/reader.h"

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

/// By how few of their fields differ from the key's, and then by how close their sizes are.
std::vector<const WinnerRecord*> nearest_first(const std::vector<WinnerRecord>& records,
                                               const Key& key);

// For these, `relatives` are the winners with the key's structure.

/// The nearest complete one that differs in its sizes and versions alone, if no size is far off.
std::optional<WinnerRecord> of_nearby_shape(std::vector<WinnerRecord> relatives, const Key& key);
void explain_miss(const std::vector<WinnerRecord>& relatives, const Key& key, Answer& answer);

Lookup look_up(const CacheReader& store, const Key& key, const Space& space);

/// A device for each hardware class on which the workload has one of `records`, which must have
/// its structure. The newest comes first.
std::vector<Device> devices_among(std::vector<WinnerRecord> records, const Summary& summary,
                                  Timing timing);

}  // namespace tuneyard
