// A client's side of its jobs. It submits each again until it hears of it, so they carry on
// through restarts of the coordinator.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "protocol/session.h"

namespace tuneyard {

/// Different from every other.
std::string make_token();

class JobTracker {
 public:
  explicit JobTracker(Session& session) : session_(session) {}

  /// Starts a job, or follows the one that has the token.
  void add(message::Submit submit);
  void cancel(const std::string& token);

  /// Call it after each `Session::receive`, with what that gave. Returns it if it is the
  /// `Progress` of one of these jobs, or the first `Finished`.
  std::optional<Message> update(std::optional<Message> received);

  bool is_empty() const { return open_.empty(); }

 private:
  struct Open {
    Message demand;
    int64_t bytes = 0;
    double repeat_at = 0;
    bool is_unanswered = false;  // Since it was last sent.
  };

  void demand(const std::string& token, Message message);
  void send_due();

  Session& session_;
  std::map<std::string, Open> open_;
};

}  // namespace tuneyard
