// A client's dealings with the coordinator that was named, or else with the local one, which it
// starts whenever there is none. For one thread.
#pragma once

#include "cache/reader.h"
#include "protocol/job_tracker.h"
#include "runtime/client/local_coordinator.h"
#include "runtime/client/settings.h"

namespace tuneyard {

/// How long an interrupted client waits to hear that its jobs have ended.
inline constexpr double kCancelSeconds = 0.7;

class UnreachableError : public Error {
 public:
  using Error::Error;
};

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
  /// `deadline` is as for `CoordinatorClient::ask`.
  explicit RemoteCache(CoordinatorClient& coordinator, double deadline = 0)
      : coordinator_(coordinator), deadline_(deadline) {}

  void scan(const message::Scan& range, const Table::Visitor& visit) const override;

 private:
  CoordinatorClient& coordinator_;
  double deadline_;
};

}  // namespace tuneyard
