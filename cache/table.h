// An ordered map of bytes on disk. RocksDB stays behind this header, and tests can put something
// that fails in its place.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "support/files.h"

namespace tuneyard {

/// Every call throws Error if the disk fails it.
class Table {
 public:
  using Visitor = std::function<void(std::string_view key, std::string_view value)>;

  virtual ~Table() = default;

  /// Survives the death of the process, and after `sync` a power cut.
  virtual void put(std::string_view key, std::string_view value) = 0;
  /// In the order of the keys.
  virtual void scan(std::string_view prefix, const Visitor& visit) const = 0;
  virtual void sync() = 0;
  /// As `sync`, and leaves no log for a reader to replay.
  virtual void flush() = 0;
};

/// Makes it if need be. One process at a time can have it open this way.
std::unique_ptr<Table> open_table(const Path& folder);

/// A snapshot, which needs no lock and no write access. Null if there is no such table yet.
std::unique_ptr<Table> open_table_to_read(const Path& folder);

}  // namespace tuneyard
