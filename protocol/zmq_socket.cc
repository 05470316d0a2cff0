#include "protocol/zmq_socket.h"

#include <zmq.hpp>

#include <algorithm>
#include <cerrno>
#include <cmath>

#include "protocol/messages.h"

namespace tuneyard {

Socket::Socket(int type, const Socket* beside)
    : context_(beside != nullptr ? beside->context_ : std::make_shared<zmq::context_t>()),
      socket_(std::make_unique<zmq::socket_t>(*context_, type)) {
  socket_->set(zmq::sockopt::linger, 100);
  socket_->set(zmq::sockopt::maxmsgsize, kMaxMessageBytes);
  // For each link. A peer that sends more has to wait, and one that reads less is dropped.
  socket_->set(zmq::sockopt::rcvhwm, 64);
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
  }
  return received;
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
