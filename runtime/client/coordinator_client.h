// A client's dealings with the coordinator that was named, or else with the local one, which it
// starts whenever there is none. For one thread.
#pragma once

#include <memory>
#include <string>

#include "cache/reader.h"
#include "protocol/job_tracker.h"
#include "runtime/client/settings.h"
#include "support/process.h"

namespace tuneyard {

/// How long an interrupted client waits to hear that its jobs have ended.
inline constexpr double kCancelSeconds = 0.7;

class UnreachableError : public Error {
 public:
  using Error::Error;
};

/// A client's hold on the coordinator of its cache folder.
class LocalCoordinator {
 public:
  /// Throws Error if the cache cannot be written.
  explicit LocalCoordinator(const ClientSettings& settings);

  ~LocalCoordinator();

  std::string address() const { return run_folder_.address(); }

  /// Does nothing if one is running. Throws Error with the reason if it does not start.
  void ensure_running();
  /// From ensure_running() until this, the coordinator does not end with its last client.
  void stop_arriving() { arrival_.unlock(); }

  /// Whether the coordinator has this process's settings, or a worker with them has been lent.
  bool has_our_worker() { return worker_ || (started_ && !started_->wait(0)); }
  /// Gives a coordinator that another process started a worker with this process's settings. Call
  /// it when a job finds no worker.
  void lend_worker();
  /// Lets that worker outlive this object, until it falls idle.
  void leave_worker() { worker_.reset(); }

  /// Waits briefly for a coordinator that has said that it is closing.
  void await_end();

 private:
  CacheFolder cache_;
  std::string program_;
  std::vector<std::string> environment_;
  RunFolder run_folder_;
  FileLock arrival_;
  std::unique_ptr<Process> started_;
  std::unique_ptr<Process> worker_;
  int starts_ = 0;
};

/// What a coordinator that was started this way writes to kChannelDescriptor once it listens.
/// Anything else there is the reason why it could not.
inline constexpr std::string_view kCoordinatorReady = "ready";

/// Any call throws UnreachableError once the coordinator has been silent for too long, and Error or
/// InputError for its refusal.
class CoordinatorClient {
 public:
  /// Throws InputError for an address that may not be used.
  explicit CoordinatorClient(const ClientSettings& settings);
  CoordinatorClient(const CoordinatorClient&) = delete;
  CoordinatorClient& operator=(const CoordinatorClient&) = delete;
  ~CoordinatorClient();

  JobTracker& jobs() { return jobs_; }
  /// Null if a coordinator was named.
  LocalCoordinator* local() { return local_ ? &*local_ : nullptr; }

  /// For one that only watches others' jobs.
  void never_lend_a_worker() { lends_worker_ = false; }

  /// Keeps the jobs going, and gives news of them or the reply to a `send`. It gives nothing after
  /// a moment, or as soon as `interrupt` is readable.
  std::optional<Message> poll(int interrupt = -1);
  void await_welcome() {
    while (!session_.is_welcome()) poll();
  }
  /// Dropped if the coordinator is away.
  bool send(const Message& message) { return session_.send(message); }

  /// Repeats `request` if the coordinator restarts. No job may be open. `deadline` is in monotonic
  /// seconds, or 0 to wait for as long as the coordinator is heard.
  template <typename Reply>
  Reply ask(const Message& request, double deadline = 0) {
    return std::get<Reply>(ask(request, Message(Reply{}).index(), deadline));
  }

 private:
  Message ask(const Message& request, size_t kind, double deadline);
  void revive(LocalCoordinator& local) const;
  std::optional<Message> receive(double seconds, int interrupt);
  [[noreturn]] void give_up(double seconds) const;

  std::optional<LocalCoordinator> local_;
  std::string address_;
  Clock clock_;
  Connection connection_;
  Session session_;
  JobTracker jobs_;
  double started_at_ = clock_.now();
  bool was_welcomed_ = false;
  bool has_accepted_job_ = false;
  bool has_warned_ = false;
  std::string warning_;  // The coordinator's latest.
  bool lends_worker_ = true;
};

/// The coordinator's store.
class RemoteCache final : public CacheReader {
 public:
  /// `deadline` is as for `CoordinatorClient::ask`. With `page_seconds`, each page has that long
  /// instead.
  explicit RemoteCache(CoordinatorClient& coordinator, double deadline = 0, double page_seconds = 0)
      : coordinator_(coordinator), deadline_(deadline), page_seconds_(page_seconds) {}

  void scan(const message::Scan& range, const Table::Visitor& visit) const override;

 private:
  CoordinatorClient& coordinator_;
  double deadline_;
  double page_seconds_;
};

}  // namespace tuneyard
