// Keeps watch on a coordinator, so that a page can be answered at once whether or not that is
// there.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "runtime/client/coordinator_client.h"

namespace tuneyard::explorer {

/// Safe from several threads. It keeps the local coordinator running.
class Monitor {
 public:
  enum class TransferCost : uint8_t { Connecting, Connected, Away };

  struct Snapshot {
    TransferCost link = TransferCost::Connecting;
    std::string trouble;  ///< Why it is away.
    std::vector<DeviceStatus> devices;
    std::vector<JobSummary> jobs;
    std::map<uint64_t, std::vector<SearchStatus>> searches;  ///< Of open jobs, by number.
    /// By hardware class: the share of its devices that were busy in each of the latest seconds.
    std::map<std::string, std::deque<double>> load;
  };

  /// A job's progress, in words.
  struct Note {
    int64_t unix_milliseconds = 0;
    std::string text;
  };

  /// Throws InputError for an address that may not be used.
  explicit Monitor(ClientSettings settings);

  const ClientSettings& settings() const { return settings_; }
  Snapshot snapshot() const;
  /// Those that it has heard since it started.
  std::vector<Note> notes_of(uint64_t job) const;
  /// Throws UnreachableError if the coordinator is away. At first, it waits until that is known.
  void require_link() const;

 private:
  void watch(const std::stop_token& stop);
  void poll_coordinator(const std::stop_token& stop);
  void follow(CoordinatorClient& coordinator, const std::vector<JobSummary>& jobs);
  void take(std::vector<DeviceStatus> devices);
  void take(const message::Progress& progress);
  void lose_link(const std::string& reason);

  ClientSettings settings_;
  std::map<uint64_t, int64_t> followed_;  // When each was submitted. For the thread alone.
  mutable std::mutex mutex_;
  mutable std::condition_variable link_changed_;
  Snapshot snapshot_;
  std::map<uint64_t, std::deque<Note>> notes_;
  std::jthread thread_;
};

/// The coordinator's cache, through a connection of its own for one request. Its functions throw
/// UnreachableError, and sooner than a command would.
class CacheSession final : public CacheReader {
 public:
  explicit CacheSession(const Monitor& monitor);

  void scan(const message::Scan& range, const Table::Visitor& visit) const override;
  void amend(const message::Amend& amend);

 private:
  mutable CoordinatorClient coordinator_;
};

}  // namespace tuneyard::explorer
