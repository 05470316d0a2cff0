#include "cache/table.h"

#include <rocksdb/db.h>

#include "support/clock.h"
#include "support/error.h"

namespace tuneyard {
namespace {

class SilentLogger final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::Options table_options() {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.allow_fallocate = false;                // Or an empty cache would take up 70 MB.
  options.compression = rocksdb::kNoCompression;  // Builds of RocksDB differ in their codecs.
  options.max_file_opening_threads = 1;
  options.info_log = std::make_shared<SilentLogger>();
  return options;
}

class RocksTable final : public Table {
 public:
  RocksTable(rocksdb::DB* database, Path folder)
      : database_(database), folder_(std::move(folder)) {}

  void put(std::string_view key, std::string_view value) override {
    check(database_->Put({}, key, value), "write");
  }
  void sync() override { check(database_->SyncWAL(), "write"); }
  void flush() override { check(database_->Flush({}), "write"); }

  void scan(std::string_view prefix, const Visitor& visit) const override {
    const std::unique_ptr<rocksdb::Iterator> each(database_->NewIterator({}));
    for (each->Seek(prefix); each->Valid() && each->key().starts_with(prefix); each->Next()) {
      visit(each->key().ToStringView(), each->value().ToStringView());
    }
    check(each->status(), "read");
  }

 private:
  void check(const rocksdb::Status& status, std::string_view action) const {
    if (!status.ok())
      throw Error("cannot {} the store {}: {}", action, folder_.string(), status.ToString());
  }

  std::unique_ptr<rocksdb::DB> database_;
  Path folder_;
};

}  // namespace

std::unique_ptr<Table> open_table(const Path& folder) {
  make_folder(folder);
  rocksdb::DB* database = nullptr;
  const rocksdb::Status status = rocksdb::DB::Open(table_options(), folder, &database);
  if (status.ok()) return std::make_unique<RocksTable>(database, folder);
  throw Error("cannot open the store {}: {}{}", folder.string(), status.ToString(),
              status.IsCorruption() ? "; move that folder aside to start a new one" : "");
}

std::unique_ptr<Table> open_table_to_read(const Path& folder) {
  std::error_code ignored;
  if (!std::filesystem::exists(folder / "CURRENT", ignored)) return nullptr;
  // A writer that compacts meanwhile can make a sound store look damaged.
  constexpr int kAttempts = 6;
  rocksdb::Status status;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    sleep_seconds(0.01 * attempt);
    rocksdb::DB* database = nullptr;
    status = rocksdb::DB::OpenForReadOnly(table_options(), folder, &database);
    if (status.ok()) return std::make_unique<RocksTable>(database, folder);
  }
  throw Error("cannot read the store {}: {}", folder.string(), status.ToString());
}

}  // namespace tuneyard
