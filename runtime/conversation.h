// A client's dealings with the coordinator that was named, or else with the local one, which it
// starts whenever there is none. For one thread.
#pragma once

#include "cache/shelves.h"
#include "protocol/job_book.h"
#include "runtime/local_coordinator.h"
#include "runtime/settings.h"

namespace tuneyard {

/// How long an interrupted client waits to hear that its jobs have ended.
inline constexpr double kCancelSeconds = 0.7;

class UnreachableError : public Error {
 public:
  using Error::Error;
};

/// Any call throws UnreachableError once the coordinator has been silent for too long, and Error or
/// InputError for its refusal.
class Conversation {
 public:
  /// Throws InputError for an address that may not be used.
  explicit Conversation(const ClientSettings& settings);
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  ~Conversation();

  JobBook& jobs() { return jobs_; }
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
  JobBook jobs_;
  double started_at_ = clock_.now();
  bool was_welcomed_ = false;
  bool has_accepted_job_ = false;
  bool has_warned_ = false;
  std::string warning_;  // The coordinator's latest.
  bool lends_worker_ = true;
};

/// The coordinator's store.
class RemoteShelves final : public Shelves {
 public:
  /// `deadline` is as for `Conversation::ask`.
  explicit RemoteShelves(Conversation& conversation, double deadline = 0)
      : conversation_(conversation), deadline_(deadline) {}

  void scan(const message::Scan& range, const Table::Visitor& visit) const override;

 private:
  Conversation& conversation_;
  double deadline_;
};

}  // namespace tuneyard
