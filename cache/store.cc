#include "cache/store.h"

#include "support/log.h"

namespace tuneyard {
namespace {

// No id starts like this, since they are hexadecimal.
constexpr std::string_view kFormatKey = "version";

/// Whether `table` says what its format is. Throws Error if that is not ours.
bool has_our_format(const Table& table, const Path& folder) {
  bool found = false;
  table.scan(kFormatKey, [&](std::string_view /*key*/, std::string_view format) {
    found = true;
    if (format == std::to_string(kStoreFormat)) return;
    throw Error(
        "the store {} has format {}, but this release reads only {}; upgrade Tuneyard, or name "
        "another cache",
        folder.string(), format, kStoreFormat);
  });
  return found;
}

std::unique_ptr<Table> open_versioned(const Path& folder) {
  std::unique_ptr<Table> table = open_table(folder);
  if (!has_our_format(*table, folder)) {
    table->put(kFormatKey, std::to_string(kStoreFormat));
    table->flush();
  }
  return table;
}

template <typename Decode>
auto read_records(const Table* table, const std::string& prefix, Decode decode) {
  std::vector<decltype(decode("", ""))> records;
  const auto add = [&](std::string_view id, std::string_view bytes) {
    try {
      if (id != kFormatKey) records.push_back(decode(id, bytes));
    } catch (const Error& error) {
      log(LogLevel::Warning, "ignoring the cache's record {}: {}", id, error.what());
    }
  };
  try {
    if (table != nullptr) table->scan(prefix, add);
  } catch (const Error& error) {
    log(LogLevel::Warning, "{}", error.what());
  }
  return records;
}

}  // namespace

Store::Store(std::unique_ptr<Table> winners, std::unique_ptr<Table> trials)
    : winners_(std::move(winners)), trials_(std::move(trials)) {}

Store Store::open(const CacheFolder& folder) {
  std::unique_ptr<Table> winners = open_versioned(folder.winners());
  return {std::move(winners), open_versioned(folder.trials())};
}

Store Store::open_to_read(const CacheFolder& folder) {
  std::unique_ptr<Table> winners = open_table_to_read(folder.winners());
  if (winners && !has_our_format(*winners, folder.winners())) winners.reset();
  return {std::move(winners), nullptr};
}

Store Store::open_for_lookups(const CacheFolder& folder) {
  try {
    return open_to_read(folder);
  } catch (const Error& error) {
    log(LogLevel::Warning, "{}", error.what());
    return {nullptr, nullptr};
  }
}

std::vector<WinnerRecord> Store::winners(const std::string& prefix) const {
  return read_records(winners_.get(), prefix, [](std::string_view id, std::string_view bytes) {
    WinnerRecord record = decode_winner(bytes);
    if (record.key.id() != id) throw Error("it is filed under another key than its own");
    return record;
  });
}

void Store::put(const WinnerRecord& record) {
  trials_->sync();
  winners_->put(record.key.id(), encode(record));
  winners_->flush();
}

std::vector<TrialRecord> Store::trials(const Key& key) const {
  return read_records(trials_.get(), key.id(), [](std::string_view /*id*/, std::string_view bytes) {
    return decode_trial(bytes);
  });
}

void Store::add(const Key& key, const TrialRecord& record) {
  trials_->put(fmt::format("{}/{:012x}{:08x}", key.id(), record.unix_milliseconds, added_++),
               encode(record));
}

}  // namespace tuneyard
