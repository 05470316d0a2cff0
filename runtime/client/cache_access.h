// The cache of the coordinator that was named, or else the local one. Reading that needs no
// coordinator and no write access. Changing it goes through its coordinator, which is started for
// the moment if there is none.
#pragma once

#include <memory>

#include "cache/store.h"
#include "runtime/client/coordinator_client.h"

namespace tuneyard {

/// What people call a winner by.
std::string short_id(const WinnerRecord& record);

class CacheAccess {
 public:
  /// Without `with_trials`, a local cache may show no trials and no jobs, and opens faster.
  CacheAccess(ClientSettings settings, bool with_trials);

  /// If it is local, as it was when this object was made.
  const CacheReader& reader() const;

  /// Returns how many of the changes had an effect. They are on disk by then.
  int64_t amend(const message::Amend& amend) const;

  /// It connects only now, or the time that a command took to get here would count as silence.
  CoordinatorClient& coordinator() const;

 private:
  ClientSettings settings_;
  mutable std::unique_ptr<CoordinatorClient> coordinator_;
  mutable std::unique_ptr<CacheReader> reader_;
};

/// Sends entries to be merged or removed, in messages of a bounded size.
class AmendBatcher {
 public:
  using List = std::vector<Entry> message::Amend::*;

  AmendBatcher(CacheAccess& cache, List list, bool keeps_binaries = false)
      : cache_(cache), list_(list), amend_{.keeps_binaries = keeps_binaries} {}

  void add(Entry entry);
  /// Sends the rest, and returns how many have had an effect since the last call.
  int64_t finish();

 private:
  void send(bool has_sequel);

  CacheAccess& cache_;
  List list_;
  message::Amend amend_;
  size_t bytes_ = 0;
  int64_t changed_ = 0;
};

}  // namespace tuneyard
