#include "protocol/backlog_guard.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <zmq.h>

#include <algorithm>

#include "support/clock.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard {

BacklogGuard::BacklogGuard(Socket& socket)
    : socket_(socket),
      events_(socket.monitor(ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED)),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

BacklogGuard::~BacklogGuard() {
  socket_.stop_monitoring();
  thread_.request_stop();
  ending_.notify();
}

void BacklogGuard::count_received(const Socket::Received& message) {
  const std::lock_guard lock(mutex_);
  const auto found = connections_.find(message.descriptor);
  if (found == connections_.end()) return;
  found->second.taken += std::ssize(message.frames.back());
  heard_.insert(message.descriptor);
}

// Framing and pings never come out of the socket, so they would add up. They are forgiven only to a
// peer that has just ended a message, which one that is piling up frames cannot do.
void BacklogGuard::note_caught_up() {
  const std::lock_guard lock(mutex_);
  for (const int descriptor : std::exchange(heard_, {})) {
    if (const auto found = connections_.find(descriptor); found != connections_.end())
      found->second.taken = std::max(found->second.taken, found->second.arrived);
  }
}

void BacklogGuard::count_sent(int descriptor, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (const auto found = connections_.find(descriptor); found != connections_.end())
    found->second.unsent += bytes;
}

void BacklogGuard::watch(const std::stop_token& stop) {
  constexpr double kLookSeconds = 0.05;
  for (double look_at = 0; !stop.stop_requested();) {
    events_->wait(look_at - monotonic_seconds(), nullptr, {ending_.fd()});
    const std::lock_guard lock(mutex_);
    take_events();
    if (monotonic_seconds() < look_at) continue;
    look_at = monotonic_seconds() + kLookSeconds;
    look();
  }
}

void BacklogGuard::take_events() {
  while (const auto event = events_->receive_event()) {
    const auto descriptor = static_cast<int>(event->detail);
    connections_.erase(descriptor);
    if (event->kind == ZMQ_EVENT_ACCEPTED) connections_[descriptor] = {};
  }
}

void BacklogGuard::look() {
  int64_t total = 0;
  for (auto next = connections_.begin(); next != connections_.end();) {
    auto& [descriptor, traffic] = *next;
    tcp_info info{};
    socklen_t size = sizeof info;
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) {
      next = connections_.erase(next);
      continue;
    }
    traffic.arrived = static_cast<int64_t>(info.tcpi_bytes_received);
    const auto delivered = static_cast<int64_t>(info.tcpi_bytes_acked);
    const int64_t left = delivered - std::exchange(traffic.delivered, delivered);
    traffic.unsent = std::clamp<int64_t>(traffic.unsent - left, 0, traffic.unsent);
    total += traffic.backlog();
    ++next;
  }
  while (!connections_.empty()) {
    const auto worst = std::ranges::max_element(
        connections_, {}, [](const auto& each) { return each.second.backlog(); });
    const int64_t backlog = worst->second.backlog();
    if (backlog <= kLongestBacklog && total <= kLongestBacklogOfAll) return;
    log(LogLevel::Warning, "dropped a peer that had {} in unfinished or unread messages",
        format_bytes(backlog));
    shutdown(worst->first, SHUT_RDWR);
    total -= backlog;
    connections_.erase(worst);
  }
}

}  // namespace tuneyard
