// The cache's winners as a list that can be searched and paged.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "tools/explorer/monitor.h"

namespace tuneyard::explorer {

struct IndexedWinner {
  WinnerRecord record;  ///< Without its options or its plan.
  std::string id;       ///< Its key's.
  bool is_model = false;
  std::string words;  ///< All that a search looks at, in lower case.
};

/// Safe from several threads.
class WinnerIndex {
 public:
  using Rows = std::vector<IndexedWinner>;

  /// The newest first. A list is kept for some multiple of the time that it took to fetch, so a
  /// small cache is always current and a large one does not burden its coordinator. Throws Error.
  std::shared_ptr<const Rows> rows(const Monitor& monitor);
  /// After a change that has to show at once.
  void forget();

 private:
  std::mutex mutex_;
  std::shared_ptr<const Rows> rows_;
  double expires_at_ = 0;
};

/// Whether `row` has each word of `search`, in any case.
bool matches(const IndexedWinner& row, const std::string& search);

}  // namespace tuneyard::explorer
