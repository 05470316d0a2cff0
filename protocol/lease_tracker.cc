#include "protocol/lease_tracker.h"

namespace tuneyard {
namespace {

constexpr double kRepeatSeconds = 2;

}  // namespace

LeaseTracker::Orders LeaseTracker::update(std::optional<Message> received) {
  Orders orders;
  if (!session_.is_welcome()) {
    for (const auto& [id, held] : std::exchange(held_, {})) orders.stop.push_back(id);
    renew_at_ = 0;
    return orders;
  }
  Message* message = received ? &*received : nullptr;
  if (auto* lease = std::get_if<message::Lease>(message)) {
    if (lease->device < slots_.size() && held_.try_emplace(lease->id).second)
      orders.start = std::move(*lease);
  } else if (const auto* withdraw = std::get_if<message::Withdraw>(message)) {
    if (held_.erase(withdraw->lease) > 0) orders.stop.push_back(withdraw->lease);
  } else if (const auto* acknowledge = std::get_if<message::Acknowledge>(message)) {
    for (const uint64_t id : acknowledge->leases) held_.erase(id);
  }
  if (session_.now() >= renew_at_) renew();
  return orders;
}

void LeaseTracker::renew() {
  const double now = session_.now();
  renew_at_ = now + kHeartbeatSeconds;
  message::Pull pull{slots_};
  for (auto& [id, held] : held_) {
    pull.leases.push_back(id);
    if (!held.report || now < held.repeat_at) continue;
    held.repeat_at = now + kRepeatSeconds;
    session_.send(*held.report);
  }
  session_.send(pull);
}

void LeaseTracker::report(message::Report report) {
  const auto held = held_.find(report.lease);
  if (held == held_.end() || held->second.report) return;
  session_.send(report);
  held->second = {std::move(report), session_.now() + kRepeatSeconds};
}

void LeaseTracker::drain() {
  slots_.assign(slots_.size(), 0);
  renew();
}

}  // namespace tuneyard
