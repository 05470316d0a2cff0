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
  /// Throws WriteError if it is time to fail.
  void use_operation();
  int syncs() const { return syncs_; }
  int compactions() const { return compactions_; }

  /// It can no longer ship the changes so far.
  void forget_log() { forgotten_ = log_.size(); }
  /// All its changes, to `restore` another from.
  const std::vector<std::string>& log() const { return log_; }
  void restore(const std::vector<std::string>& log);

 private:
  class Opened;
  using Contents = std::map<std::string, std::string, std::less<>>;

  void change(std::string batch);

  Contents contents_;
  std::vector<std::string> log_;  // A key, and after a line break its value unless it was erased.
  size_t synced_ = 0;
  size_t forgotten_ = 0;
  std::optional<size_t> operations_left_;
  int syncs_ = 0;
  int compactions_ = 0;
};

}  // namespace tuneyard::test
