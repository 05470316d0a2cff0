// The cache: every trial in one table, and the winners in another, which is kept small and flushed
// so that a reader opens it in a millisecond. A damaged record is logged and passed over.
#pragma once

#include <memory>
#include <vector>

#include "cache/folder.h"
#include "cache/records.h"
#include "cache/table.h"

namespace tuneyard {

inline constexpr int kStoreFormat = 1;

class Store {
 public:
  /// For the one writer. Throws Error, also for a store of a newer format.
  static Store open(const CacheFolder& folder);
  /// The winners alone, for any number of readers beside the writer. A missing store is empty.
  /// Throws as `open` does.
  static Store open_to_read(const CacheFolder& folder);
  /// As `open_to_read`, but a store that cannot be read is logged, and empty.
  static Store open_for_lookups(const CacheFolder& folder);

  /// Either table may be null, for none.
  Store(std::unique_ptr<Table> winners, std::unique_ptr<Table> trials);

  /// Those whose `Key::id` starts with `prefix`.
  std::vector<WinnerRecord> winners(const std::string& prefix) const;
  /// When it returns, the winner and all trials so far would survive a power cut. Throws Error.
  void put(const WinnerRecord& record);

  /// Oldest first.
  std::vector<TrialRecord> trials(const Key& key) const;
  /// Throws Error.
  void add(const Key& key, const TrialRecord& record);

 private:
  std::unique_ptr<Table> winners_;
  std::unique_ptr<Table> trials_;
  uint32_t added_ = 0;
};

}  // namespace tuneyard
