#include "protocol/zmq_socket.h"

#include <zmq.hpp>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>

#include "protocol/messages.h"
#include "support/numbers.h"

namespace tuneyard {

Socket::Socket(int type, const Socket* beside)
    : context_(beside != nullptr ? beside->context_ : std::make_shared<zmq::context_t>()),
      socket_(std::make_unique<zmq::socket_t>(*context_, type)) {
  socket_->set(zmq::sockopt::linger, 100);
  socket_->set(zmq::sockopt::maxmsgsize, kMaxMessageBytes);
  // A link that has reached a limit on receiving aborts the process if it ends and then has a ping
  // to send or answer (libzmq's issues 3937 and 4364). A BacklogGuard sets the limit instead.
  socket_->set(zmq::sockopt::rcvhwm, 0);
  // For each link. A peer that falls further behind is dropped.
  socket_->set(zmq::sockopt::sndhwm, 4 * kMostLeases);
  // ZeroMQ's own pings break the link to a peer that is frozen or cut off, so that sends fail.
  socket_->set(zmq::sockopt::heartbeat_ivl, 2000);
  socket_->set(zmq::sockopt::heartbeat_timeout, 15000);
}

Socket::~Socket() = default;

bool Socket::send(std::string_view frame, bool more) {
  const auto flags =
      zmq::send_flags::dontwait | (more ? zmq::send_flags::sndmore : zmq::send_flags::none);
  while (true) {
    try {
      return socket_->send(zmq::buffer(frame), flags).has_value();
    } catch (const zmq::error_t& error) {
      if (error.num() != EINTR) return false;
    }
  }
}

Socket::Received Socket::receive() {
  Received received;
  zmq::message_t frame;
  for (bool more = true; more; more = frame.more()) {
    if (zmq_msg_recv(frame.handle(), socket_->handle(), ZMQ_DONTWAIT) < 0) break;
    received.frames.push_back(frame.to_string());
    const char* user = zmq_msg_gets(frame.handle(), "User-Id");
    received.user = user != nullptr ? user : "";
    received.descriptor = zmq_msg_get(frame.handle(), ZMQ_SRCFD);
  }
  return received;
}

std::unique_ptr<Socket> Socket::monitor(int events) {
  constexpr const char* kAddress = "inproc://events";
  auto reader = std::make_unique<Socket>(ZMQ_PAIR, this);
  zmq_socket_monitor(socket_->handle(), kAddress, events);
  (*reader)->connect(kAddress);
  return reader;
}

void Socket::stop_monitoring() { zmq_socket_monitor(socket_->handle(), nullptr, 0); }

// An event's first frame has its kind in two bytes, and its detail in four.
std::optional<Socket::Event> Socket::receive_event() {
  const std::vector<std::string> frames = receive().frames;
  Event event;
  if (frames.empty() || frames[0].size() != sizeof event.kind + sizeof event.detail)
    return std::nullopt;
  std::memcpy(&event.kind, frames[0].data(), sizeof event.kind);
  std::memcpy(&event.detail, frames[0].data() + sizeof event.kind, sizeof event.detail);
  return event;
}

void Socket::wait(double seconds, Socket* other, const std::vector<int>& descriptors) {
  std::vector<zmq_pollitem_t> items{{socket_->handle(), 0, ZMQ_POLLIN, 0}};
  if (other != nullptr) items.push_back({other->socket_->handle(), 0, ZMQ_POLLIN, 0});
  for (const int fd : descriptors) {
    if (fd >= 0) items.push_back({nullptr, fd, ZMQ_POLLIN, 0});
  }
  zmq_poll(items.data(), count_of(items), std::lround(std::ceil(std::max(seconds, 0.0) * 1000)));
}

}  // namespace tuneyard
