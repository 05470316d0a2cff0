// The cache in its folder. Trials and jobs share one table, so that one sync covers both. Winners
// and workloads are in another, which is kept small and flushed so that a reader opens it in a
// millisecond.
#pragma once

#include <functional>
#include <memory>
#include <set>

#include "cache/folder.h"
#include "cache/reader.h"
#include "cache/snapshot.h"

namespace tuneyard {

inline constexpr int kStoreFormat = 1;

/// Changes belong to one thread, and throw WriteError. Any thread may read, or compact.
class Store final : public CacheReader {
 public:
  /// For the one writer. It brings the index up to date. Throws Error, also for a store of a newer
  /// format.
  static Store open(const CacheFolder& folder, Logging logging = Logging::Dropped);
  /// A snapshot, for any number of readers beside the writer. A missing store is empty. Throws as
  /// `open` does.
  static Store open_to_read(const CacheFolder& folder, bool with_trials = false);
  /// As `open_to_read`, but a store that cannot be read is logged, and empty.
  static Store open_for_lookups(const CacheFolder& folder);

  using TakeSnapshot = std::function<std::unique_ptr<Snapshot>(Table& trials, Table& winners)>;
  /// Either table may be null, for none. All that they hold must be on disk.
  Store(std::unique_ptr<Table> winners, std::unique_ptr<Table> trials,
        TakeSnapshot take_snapshot = {});

  void scan(const message::Scan& range, const Table::Visitor& visit) const override;

  /// Before a job, it syncs the winners, so that no record of a job can get ahead of its winner.
  void write(const Entry& entry);
  /// Of trials, all whose keys start with `key`.
  void erase(RecordType record_type, const std::string& key);
  /// `id` is a `Key::id`.
  void add(const std::string& id, const TrialRecord& record);
  /// A binary that is stored stays for as long as the record has its digest.
  void add(WinnerRecord record);
  /// The same, with a `sync`.
  void put(WinnerRecord record);

  /// When it returns, all changes so far would survive a power cut.
  void sync();
  /// The next `sync` then takes milliseconds, however few they are.
  bool has_unsynced_winners() const { return winners_->change_count() != synced_[1]; }
  void compact();
  /// After many have been erased, this is enough to make scans quick again. Any thread may call it.
  void flush_trials() { trials_->flush(); }

  /// After a `sync`, `listener` gets each `Key::prefix` whose winners have changed.
  void on_change(std::function<void(const std::string&)> listener) {
    listener_ = std::move(listener);
  }

  /// How far its tables are on disk.
  const LogPosition& synced() const { return synced_; }
  /// `listener` is called each time that has moved on, which it does one table at a time.
  void on_sync(std::function<void()> listener) { sync_listener_ = std::move(listener); }
  /// As `Table::changes`; nothing in place of none.
  std::optional<LogSegment> changes(uint8_t table, uint64_t after, uint64_t until, size_t bytes);
  /// Makes and syncs those of another store's changes that it lacks. False if earlier ones are
  /// missing.
  bool replay(const LogSegment& segment);
  /// It syncs first. Throws ReadError if it cannot be taken.
  std::unique_ptr<Snapshot> snapshot();

 private:
  Table& logged_table(uint8_t number) const { return number == 0 ? *trials_ : *winners_; }
  void sync_table(uint8_t number);
  Table* table_of(RecordType record_type) const;
  void erase_binary(const std::string& id);
  void note_change(RecordType record_type, const std::string& key);

  std::unique_ptr<Table> winners_;
  std::unique_ptr<Table> trials_;
  uint32_t added_ = 0;
  LogPosition synced_{};
  std::function<void()> sync_listener_;
  TakeSnapshot take_snapshot_;
  std::set<std::string> changed_;
  std::function<void(const std::string&)> listener_;
};

/// When a trial was recorded, from its key.
int64_t unix_milliseconds_of_trial(std::string_view key);

}  // namespace tuneyard
