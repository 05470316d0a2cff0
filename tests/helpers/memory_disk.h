// A disk for one table, in memory, which can fill up and lose its power.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/table.h"
#include "support/random.h"

namespace tuneyard::test {

/// For one thread.
class MemoryDisk {
 public:
  /// As RocksDB does when it opens, this makes all that has survived durable.
  std::unique_ptr<Table> open();
  /// Of the changes since the last sync, only some of the first survive.
  void cut_power(Random& random);
  /// After this many more writes and syncs, all fail until it is opened again.
  void fail_after(size_t operations) { operations_left_ = operations; }
  int syncs() const { return syncs_; }

 private:
  class Opened;
  using Contents = std::map<std::string, std::string, std::less<>>;

  void use_operation();
  void change(const std::string& key, const std::optional<std::string>& value);

  Contents contents_;
  std::vector<std::pair<std::string, std::optional<std::string>>> undo_;  // Since the last sync.
  std::optional<size_t> operations_left_;
  int syncs_ = 0;
};

}  // namespace tuneyard::test
