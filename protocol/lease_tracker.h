// A worker's side of its leases. It renews them, and repeats each report until the coordinator has
// it on disk. Leases end with the session's welcome.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "protocol/session.h"

namespace tuneyard {

class LeaseTracker {
 public:
  /// What the devices have to do.
  struct Orders {
    std::optional<message::Lease> start;
    std::vector<uint64_t> stop;
  };

  /// `slots` has, for each device, how many leases keep it busy.
  LeaseTracker(Session& session, std::vector<uint32_t> slots)
      : session_(session), slots_(std::move(slots)) {}

  /// Call it after each `Session::receive`, with what that gave.
  Orders update(std::optional<Message> received);

  /// Does nothing if the lease has ended.
  void report(message::Report report);

  /// Asks for no more leases.
  void drain();

  /// Whether every lease has been acknowledged or withdrawn.
  bool is_empty() const { return held_.empty(); }

 private:
  struct Held {
    std::optional<message::Report> report;
    double repeat_at = 0;
  };

  void renew();

  Session& session_;
  std::vector<uint32_t> slots_;
  std::map<uint64_t, Held> held_;
  double renew_at_ = 0;
};

}  // namespace tuneyard
