#include "cache/store.h"

#include <charconv>

#include "cache/index.h"
#include "support/hash.h"
#include "support/log.h"

namespace tuneyard {
namespace {

// Winners and trials are filed under their ids, which are hexadecimal. All else sorts after them.
constexpr std::string_view kAfterIds = "g";
constexpr std::string_view kFormatKey = "version";
// Apart from its winner, so that listings and searches for relatives do not read it.
constexpr const char* kBinaryLabel = "machine-code/";
constexpr size_t kTimeDigits = 12;

std::string label_of(RecordType record_type) {
  if (record_type == RecordType::Jobs) return "job/";
  return record_type == RecordType::Workloads ? "workload/" : "";
}

std::string end_of(RecordType record_type, const std::string& prefix) {
  const std::string label = label_of(record_type);
  const std::string end = key_after(label + prefix);
  return label.empty() ? std::min(end, std::string(kAfterIds)) : end;
}

/// It is left as it is unless it is sound and names that binary.
std::string joined(std::string_view winner, std::string binary) {
  if (!is_sealed(winner)) return std::string(winner);
  WinnerRecord record = decode_winner(winner);
  if (record.binary_digest == digest(binary)) record.binary = std::move(binary);
  return encode(record);
}

std::string binary_in(const Table& table, std::string_view id) {
  return value_under(table, kBinaryLabel + std::string(id)).value_or("");
}

/// None for a record that is damaged or misfiled.
std::vector<std::string> index_entries_of(std::string_view id, std::string_view winner) {
  try {
    const Key key = decode_winner(winner).key;
    if (key.id() != id) return {};
    const IndexEntries entries = index_entries(key);
    return {entries.begin(), entries.end()};
  } catch (const Error&) {
    return {};
  }
}

void scan_index(const Table& table, const message::Scan& range, const Table::Visitor& visit) {
  const std::string from = std::max(range.prefix, range.from);
  const std::string until = key_after(range.prefix);
  if (from >= until) return;
  table.scan(from, until, [&](std::string_view entry, std::string_view /*value*/) {
    if (range.keys_only) return visit(entry, {});
    const std::optional<std::string> winner = value_under(table, indexed_id(entry));
    return !winner || visit(entry, *winner);
  });
}

/// Releases that know of no index write the same format, so a mark in the store would not tell.
bool is_index_current(const Table& table) {
  constexpr size_t kEntriesPerWinner = std::tuple_size_v<IndexEntries>;
  const std::hash<std::string_view> hash;
  size_t balance = 0;
  table.scan("", kAfterIds, [&](std::string_view id, std::string_view /*winner*/) {
    balance += kEntriesPerWinner * hash(id);
    return true;
  });
  scan_index(table, {.prefix = std::string(kIndexLabel), .keys_only = true},
             [&](std::string_view entry, std::string_view /*value*/) {
               balance -= hash(indexed_id(entry));
               return true;
             });
  return balance == 0;
}

void update_index(Table& table) {
  try {
    if (is_index_current(table)) return;
    scan_index(table, {.prefix = std::string(kIndexLabel), .keys_only = true},
               [&](std::string_view entry, std::string_view /*value*/) {
                 if (!value_under(table, indexed_id(entry))) table.erase(entry);
                 return true;
               });
    table.scan("", kAfterIds, [&](std::string_view id, std::string_view winner) {
      for (const std::string& entry : index_entries_of(id, winner)) table.put(entry, "");
      return true;
    });
  } catch (const ReadError& error) {
    // The winners in the other files can still be served.
    log(LogLevel::Warning, "{}", error.what());
  }
  table.flush();
}

/// Whether `table` says what its format is. Throws Error if that is not ours.
bool has_our_format(const Table& table, const Path& folder) {
  bool found = false;
  const auto examine = [&](std::string_view /*key*/, std::string_view format) {
    found = true;
    if (format == std::to_string(kStoreFormat)) return false;
    throw Error(
        "the store {} has format {}, but this release reads only {}; upgrade Tuneyard, or name "
        "another cache",
        folder.string(), format, kStoreFormat);
  };
  table.scan(kFormatKey, key_after(std::string(kFormatKey)), examine);
  return found;
}

std::unique_ptr<Table> open_versioned(const Path& folder, TableSize size, Logging logging) {
  std::unique_ptr<Table> table = open_table(folder, size, logging);
  if (!has_our_format(*table, folder)) {
    table->put(kFormatKey, std::to_string(kStoreFormat));
    table->flush();
    // RocksDB syncs its own folder, but not the names that lead to it.
    sync_to_disk(folder.parent_path());
    sync_to_disk(folder.parent_path() / "..");
  }
  return table;
}

std::unique_ptr<Table> open_versioned_to_read(const Path& folder) {
  std::unique_ptr<Table> table = open_table_to_read(folder);
  if (table && !has_our_format(*table, folder)) table.reset();
  return table;
}

}  // namespace

Store::Store(std::unique_ptr<Table> winners, std::unique_ptr<Table> trials,
             TakeSnapshot take_snapshot)
    : winners_(std::move(winners)),
      trials_(std::move(trials)),
      synced_{trials_ ? trials_->change_count() : 0, winners_ ? winners_->change_count() : 0},
      take_snapshot_(std::move(take_snapshot)) {}

Store Store::open(const CacheFolder& folder, Logging logging) {
  std::unique_ptr<Table> winners = open_versioned(folder.winners(), TableSize::Small, logging);
  update_index(*winners);
  return {std::move(winners), open_versioned(folder.trials(), TableSize::Large, logging),
          std::bind_front(take_snapshot, folder)};
}

Store Store::open_to_read(const CacheFolder& folder, bool with_trials) {
  std::unique_ptr<Table> winners = open_versioned_to_read(folder.winners());
  return {std::move(winners), with_trials ? open_versioned_to_read(folder.trials()) : nullptr};
}

Store Store::open_for_lookups(const CacheFolder& folder) {
  try {
    return open_to_read(folder);
  } catch (const Error& error) {
    log(LogLevel::Warning, "{}", error.what());
    return {nullptr, nullptr};
  }
}

Table* Store::table_of(RecordType record_type) const {
  return record_type == RecordType::Winners || record_type == RecordType::Workloads ? winners_.get()
                                                                                    : trials_.get();
}

void Store::scan(const message::Scan& range, const Table::Visitor& visit) const {
  const Table* table = table_of(range.record_type);
  if (table == nullptr) return;
  if (range.record_type == RecordType::Winners && range.prefix.starts_with(kIndexLabel)) {
    scan_index(*table, range, visit);
    return;
  }
  const std::string label = label_of(range.record_type);
  const std::string from = label + std::max(range.prefix, range.from);
  const std::string until = end_of(range.record_type, range.prefix);
  if (from >= until) return;
  const bool joins =
      range.with_binaries && range.record_type == RecordType::Winners && !range.keys_only;
  table->scan(from, until, [&](std::string_view key, std::string_view value) {
    if (std::string binary = joins ? binary_in(*table, key) : ""; !binary.empty())
      return visit(key, joined(value, std::move(binary)));
    return visit(key.substr(label.size()), range.keys_only ? std::string_view() : value);
  });
}

void Store::note_change(RecordType record_type, const std::string& key) {
  if (record_type == RecordType::Winners && listener_)
    changed_.insert(key.substr(0, kKeyPrefixLength));
}

void Store::write(const Entry& entry) {
  if (entry.record_type == RecordType::Jobs) sync_table(1);
  // First, since an entry without its winner does no harm.
  if (entry.record_type == RecordType::Winners) {
    for (const std::string& each : index_entries_of(entry.key, entry.value))
      winners_->put(each, "");
  }
  table_of(entry.record_type)->put(label_of(entry.record_type) + entry.key, entry.value);
  note_change(entry.record_type, entry.key);
}

void Store::erase_binary(const std::string& id) {
  if (!binary_in(*winners_, id).empty()) winners_->erase(kBinaryLabel + id);
}

void Store::erase(RecordType record_type, const std::string& key) {
  std::vector<std::string> indexed;
  if (record_type == RecordType::Winners) {
    indexed = index_entries_of(key, value_under(*winners_, key).value_or(""));
    erase_binary(key);
  }
  if (record_type == RecordType::Trials) {
    trials_->erase(key, end_of(record_type, key));
  } else {
    table_of(record_type)->erase(label_of(record_type) + key);
  }
  for (const std::string& entry : indexed) winners_->erase(entry);
  note_change(record_type, key);
}

void Store::add(const std::string& id, const TrialRecord& record) {
  write({RecordType::Trials,
         fmt::format("{}/{:0{}x}{:08x}", id, record.unix_milliseconds, kTimeDigits, added_++),
         encode(record)});
}

int64_t unix_milliseconds_of_trial(std::string_view key) {
  const std::string_view digits = key.substr(std::min(key.size(), kKeyIdLength + 1), kTimeDigits);
  int64_t milliseconds = 0;
  std::from_chars(digits.begin(), digits.end(), milliseconds, 16);
  return milliseconds;
}

void Store::add(WinnerRecord record) {
  // The trials come first, since a search that finds its winner stored counts them as complete.
  sync_table(0);
  const std::string id = record.key.id();
  if (!record.binary.empty()) winners_->put(kBinaryLabel + id, std::exchange(record.binary, {}));
  write(entry_of(record));
  if (record.binary_digest.empty()) erase_binary(id);
}

void Store::put(WinnerRecord record) {
  add(std::move(record));
  sync();
}

void Store::sync_table(uint8_t number) {
  Table* table = number == 0 ? trials_.get() : winners_.get();
  if (table == nullptr || table->change_count() == synced_.at(number)) return;
  if (table == trials_.get()) {
    table->sync();
  } else {
    table->flush();
  }
  synced_.at(number) = table->change_count();
  if (sync_listener_) sync_listener_();
}

std::optional<LogSegment> Store::changes(uint8_t table, uint64_t after, uint64_t until,
                                         size_t bytes) {
  LogSegment segment{table, after, logged_table(table).changes(after, until, bytes)};
  return segment.batches.empty() ? std::nullopt : std::optional(std::move(segment));
}

bool Store::replay(const LogSegment& segment) {
  const uint64_t had = synced_.at(segment.table);
  if (segment.after > had) return false;
  for (size_t i = had - segment.after; i < segment.batches.size(); ++i)
    logged_table(segment.table).replay(segment.batches[i]);
  sync_table(segment.table);
  return true;
}

std::unique_ptr<Snapshot> Store::snapshot() {
  sync();
  return take_snapshot_(*trials_, *winners_);
}

void Store::sync() {
  sync_table(0);
  sync_table(1);
  for (const std::string& prefix : std::exchange(changed_, {})) listener_(prefix);
}

void Store::compact() {
  trials_->compact();
  winners_->compact();
}

}  // namespace tuneyard
