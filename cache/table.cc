#include "cache/table.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/checkpoint.h>

#include <mutex>

#include "cache/change_log.h"
#include "support/clock.h"
#include "support/error.h"
#include "tunable/key.h"

namespace tuneyard {
namespace {

class SilentLogger final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::Options table_options(TableSize size = TableSize::Small) {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.allow_fallocate = false;                // Or an empty cache would take up 70 MB.
  options.compression = rocksdb::kNoCompression;  // Builds of RocksDB differ in their codecs.
  options.max_file_opening_threads = 1;
  options.manual_wal_flush = true;               // One write for each sync, not for each record.
  options.write_buffer_size = size_t{16} << 20;  // What a restart has to replay.
  options.max_manifest_file_size = size_t{1}
                                   << 18;  // Each flush adds to it, and readers replay it.
  // Levels would move each flush of one winner down as a file of its own, and a reader opens them
  // all.
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  rocksdb::BlockBasedTableOptions blocks;
  blocks.block_cache = rocksdb::NewLRUCache(size_t{32} << 20, 2);  // Some 15,000 winners.
  // With these, a lookup seeks only in the files that have its key's prefix.
  options.prefix_extractor.reset(rocksdb::NewCappedPrefixTransform(kKeyPrefixLength));
  blocks.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  blocks.whole_key_filtering = false;
  if (size == TableSize::Large) {
    blocks.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
    blocks.cache_index_and_filter_blocks = true;
  }
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(blocks));
  options.info_log = std::make_shared<SilentLogger>();
  return options;
}

std::string describe(const rocksdb::Status& status) {
  return status.ToString() + (status.IsCorruption()
                                  ? "; restore a backup, or move that folder aside to start anew"
                                  : "");
}

/// Sees the table as it was when this was made.
class RocksCursor {
 public:
  /// With `within_prefix`, the keys of each range must have one prefix.
  RocksCursor(rocksdb::DB& database, bool within_prefix) {
    rocksdb::ReadOptions options;
    options.iterate_upper_bound = &end_;
    options.total_order_seek = !within_prefix;
    each_.reset(database.NewIterator(options));
  }

  rocksdb::Status scan(std::string_view from, std::string_view until, const Table::Visitor& visit) {
    end_ = until;
    each_->Seek(from);
    while (each_->Valid() && visit(each_->key().ToStringView(), each_->value().ToStringView()))
      each_->Next();
    return each_->status();
  }

 private:
  rocksdb::Slice end_;
  std::unique_ptr<rocksdb::Iterator> each_;
};

class RocksTable final : public Table {
 public:
  enum class Mode : uint8_t { Durable, Logged, Scratch, Snapshot };

  RocksTable(rocksdb::DB* database, Path folder, Mode mode)
      : database_(database), folder_(std::move(folder)), mode_(mode) {
    writing_.disableWAL = mode == Mode::Scratch;
    if (mode == Mode::Logged) log_.emplace(*database_);
  }

  void put(std::string_view key, std::string_view value) override {
    constexpr size_t kOverhead = 32;
    rocksdb::WriteBatch batch(key.size() + value.size() + kOverhead);
    check(batch.Put(key, value));
    write(batch);
  }
  void erase(std::string_view key) override {
    rocksdb::WriteBatch batch;
    check(batch.Delete(key));
    write(batch);
  }
  void erase(std::string_view from, std::string_view until) override {
    rocksdb::WriteBatch batch;
    check(batch.DeleteRange(from, until));
    write(batch);
  }
  void sync() override { check(database_->FlushWAL(true)); }
  void flush() override { check(database_->Flush({})); }
  void compact() override { check(database_->CompactRange({}, nullptr, nullptr)); }

  uint64_t change_count() const override { return database_->GetLatestSequenceNumber(); }
  std::vector<std::string> changes(uint64_t after, uint64_t until, size_t bytes) override {
    return log_ ? log_->read(after, until, bytes) : std::vector<std::string>();
  }
  void replay(const std::string& change) override {
    rocksdb::WriteBatch batch(change);
    write(batch);
  }

  void checkpoint(const Path& folder) override {
    rocksdb::Checkpoint* made = nullptr;
    check(rocksdb::Checkpoint::Create(database_.get(), &made));
    check(std::unique_ptr<rocksdb::Checkpoint>(made)->CreateCheckpoint(folder));
  }

  void scan(std::string_view from, std::string_view until, const Visitor& visit) const override {
    const bool within_prefix =
        from.size() >= kKeyPrefixLength && until.starts_with(from.substr(0, kKeyPrefixLength));
    // To make a cursor takes about as long as a lookup's seek, and a snapshot's stays current.
    const bool reuses = within_prefix && mode_ == Mode::Snapshot;
    std::unique_ptr<RocksCursor> cursor = reuses ? exchange_spare(nullptr) : nullptr;
    if (!cursor) cursor = std::make_unique<RocksCursor>(*database_, within_prefix);
    if (const rocksdb::Status status = cursor->scan(from, until, visit); !status.ok())
      throw ReadError("cannot read the store {}: {}", folder_.string(), describe(status));
    if (reuses) exchange_spare(std::move(cursor));
  }

 private:
  std::unique_ptr<RocksCursor> exchange_spare(std::unique_ptr<RocksCursor> cursor) const {
    const std::lock_guard lock(spare_mutex_);
    return std::exchange(spare_, std::move(cursor));
  }

  void write(rocksdb::WriteBatch& batch) {
    check(database_->Write(writing_, &batch));
    if (log_) log_->add(batch.Data());
  }

  void check(const rocksdb::Status& status) const {
    if (!status.ok())
      throw WriteError("cannot write the store {}: {}", folder_.string(), describe(status));
  }

  std::unique_ptr<rocksdb::DB> database_;
  Path folder_;
  Mode mode_;
  rocksdb::WriteOptions writing_;
  std::optional<ChangeLog> log_;
  mutable std::mutex spare_mutex_;
  mutable std::unique_ptr<RocksCursor> spare_;
};

std::unique_ptr<Table> open_to_write(const Path& folder, const rocksdb::Options& options,
                                     RocksTable::Mode mode) {
  make_folder(folder);
  rocksdb::DB* database = nullptr;
  const rocksdb::Status status = rocksdb::DB::Open(options, folder, &database);
  if (status.ok()) return std::make_unique<RocksTable>(database, folder, mode);
  throw Error("cannot open the store {}: {}", folder.string(), describe(status));
}

}  // namespace

std::string key_after(std::string prefix) {
  // Keys are text, and this byte is in none.
  prefix += '\xff';
  return prefix;
}

std::optional<std::string> value_under(const Table& table, const std::string& key) {
  std::optional<std::string> value;
  table.scan(key, key + '\0', [&](std::string_view /*key*/, std::string_view bytes) {
    value = bytes;
    return false;
  });
  return value;
}

std::unique_ptr<Table> open_table(const Path& folder, TableSize size, Logging logging) {
  rocksdb::Options options = table_options(size);
  if (logging == Logging::Dropped) return open_to_write(folder, options, RocksTable::Mode::Durable);
  options.WAL_ttl_seconds = 1800;
  return open_to_write(folder, options, RocksTable::Mode::Logged);
}

std::unique_ptr<Table> open_scratch_table(const Path& folder) {
  rocksdb::Options options = table_options();
  options.write_buffer_size = size_t{4} << 20;
  options.avoid_flush_during_shutdown = true;
  // Levels move the files of keys that come in order without rewriting them.
  options.compaction_style = rocksdb::kCompactionStyleLevel;
  rocksdb::BlockBasedTableOptions blocks;
  blocks.block_cache = rocksdb::NewLRUCache(size_t{1} << 20, 0);
  blocks.block_size = size_t{32} << 10;  // Each block has a key in memory.
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(blocks));
  return open_to_write(folder, options, RocksTable::Mode::Scratch);
}

bool has_table(const Path& folder) {
  std::error_code ignored;
  return std::filesystem::exists(folder / "CURRENT", ignored);
}

std::unique_ptr<Table> open_table_to_read(const Path& folder) {
  if (!has_table(folder)) return nullptr;
  // A writer that compacts meanwhile can make a sound store look damaged.
  constexpr int kAttempts = 6;
  rocksdb::Status status;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    sleep_seconds(0.01 * attempt);
    rocksdb::DB* database = nullptr;
    status = rocksdb::DB::OpenForReadOnly(table_options(), folder, &database);
    if (status.ok())
      return std::make_unique<RocksTable>(database, folder, RocksTable::Mode::Snapshot);
  }
  throw ReadError("cannot read the store {}: {}", folder.string(), describe(status));
}

}  // namespace tuneyard
