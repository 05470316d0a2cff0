// Bounds the memory that TCP peers can make ZeroMQ hold. ZeroMQ limits a frame's size, but keeps
// any number of frames until their message ends, and its queues count messages instead of bytes.
// The kernel knows how many bytes each connection has carried, so what has not come out of the
// socket, or has not left, is the backlog. A peer on an ipc:// path has the box's memory anyway.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "protocol/messages.h"
#include "protocol/zmq_socket.h"
#include "support/descriptor.h"

namespace tuneyard {

/// A connection is closed beyond the first, and the worst of them beyond the second.
inline constexpr int64_t kLongestBacklog = 3 * kMaxMessageBytes;
inline constexpr int64_t kLongestBacklogOfAll = 4 * kLongestBacklog;

/// It watches on a thread of its own, since ZeroMQ reads on while the socket's thread is busy.
class BacklogGuard {
 public:
  /// `socket` must not be bound yet, and must outlive it.
  explicit BacklogGuard(Socket& socket);
  BacklogGuard(const BacklogGuard&) = delete;
  BacklogGuard& operator=(const BacklogGuard&) = delete;
  ~BacklogGuard();

  void count_received(const Socket::Received& message);
  /// The socket has no whole message left.
  void note_caught_up();
  void count_sent(int descriptor, int64_t bytes);

 private:
  struct Traffic {
    int64_t arrived = 0;    // At the last look.
    int64_t taken = 0;      // Of those, the bytes that ZeroMQ no longer holds.
    int64_t delivered = 0;  // To the peer, at the last look.
    int64_t unsent = 0;

    int64_t backlog() const { return std::max<int64_t>(arrived - taken, 0) + unsent; }
  };

  void watch(const std::stop_token& stop);
  void take_events();
  void look();

  Socket& socket_;
  std::unique_ptr<Socket> events_;
  std::set<int> heard_;  // Since it last caught up.
  std::mutex mutex_;
  std::map<int, Traffic> connections_;  // By descriptor.
  Notifier ending_;
  std::jthread thread_;
};

}  // namespace tuneyard
