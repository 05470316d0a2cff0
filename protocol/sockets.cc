#include "protocol/sockets.h"

#include <zmq.hpp>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <filesystem>

#include "support/log.h"

namespace tuneyard {

class Socket {
 public:
  explicit Socket(zmq::socket_type type) : socket_(context_, type) {
    socket_.set(zmq::sockopt::linger, 100);
    socket_.set(zmq::sockopt::maxmsgsize, kMaxMessageBytes);
    // ZeroMQ's own pings break the link to a peer that is frozen or cut off, so that sends fail.
    socket_.set(zmq::sockopt::heartbeat_ivl, 2000);
    socket_.set(zmq::sockopt::heartbeat_timeout, 15000);
  }

  zmq::socket_t* operator->() { return &socket_; }

  bool send(std::string_view frame, bool more) {
    const auto flags =
        zmq::send_flags::dontwait | (more ? zmq::send_flags::sndmore : zmq::send_flags::none);
    while (true) {
      try {
        return socket_.send(zmq::buffer(frame), flags).has_value();
      } catch (const zmq::error_t& error) {
        if (error.num() != EINTR) return false;
      }
    }
  }

  /// The frames of one message, or none.
  std::vector<std::string> receive(double seconds, const std::vector<int>& descriptors) {
    std::vector<zmq_pollitem_t> items{{socket_.handle(), 0, ZMQ_POLLIN, 0}};
    for (const int fd : descriptors) {
      if (fd >= 0) items.push_back({nullptr, fd, ZMQ_POLLIN, 0});
    }
    zmq_poll(items.data(), count_of(items), std::lround(std::ceil(std::max(seconds, 0.0) * 1000)));
    std::vector<std::string> frames;
    zmq::message_t frame;
    for (bool more = (items[0].revents & ZMQ_POLLIN) != 0; more; more = frame.more()) {
      if (zmq_msg_recv(frame.handle(), socket_.handle(), ZMQ_DONTWAIT) < 0) break;
      frames.push_back(frame.to_string());
    }
    return frames;
  }

 private:
  zmq::context_t context_;
  zmq::socket_t socket_;
};

void check_address(const std::string& address, bool insecure) {
  const bool is_ipc = address.starts_with("ipc://");
  if ((!is_ipc && !address.starts_with("tcp://")) || address.size() == 6) {
    throw InputError("'{}' is not an address; write tcp://HOST:PORT or ipc://PATH", address);
  }
  if (insecure || (is_ipc && !address.starts_with("ipc://@"))) return;
  throw InputError(
      "{} has no authentication or encryption, so anyone who can reach it could submit jobs, pose "
      "as a "
      "worker or read kernels; pass --insecure to accept that, or use ipc://PATH",
      address);
}

Listener::Listener() : socket_(std::make_unique<Socket>(zmq::socket_type::router)) {
  (*socket_)->set(zmq::sockopt::router_mandatory, true);
}

Listener::~Listener() = default;

std::string Listener::bind(const std::string& address) {
  if (address.starts_with("ipc://")) {
    // ZeroMQ would delete whatever has that name.
    std::error_code ignored;
    const auto status = std::filesystem::symlink_status(address.substr(6), ignored);
    if (std::filesystem::exists(status) && !std::filesystem::is_socket(status)) {
      throw InputError("cannot listen on {}: there is a file of that name", address);
    }
  }
  try {
    (*socket_)->bind(address);
  } catch (const zmq::error_t& error) {
    if (error.num() == EINVAL || error.num() == ENODEV) {
      throw InputError(
          "cannot listen on {}: write tcp://IP:PORT, with an address of this machine or *",
          address);
    }
    throw Error("cannot listen on {}: {}", address, error.what());
  }
  return (*socket_)->get(zmq::sockopt::last_endpoint);
}

bool Listener::send(const PeerId& peer, const Message& message) {
  return socket_->send(peer, true) && socket_->send(encode(message), false);
}

std::optional<std::pair<PeerId, Message>> Listener::receive(double seconds,
                                                            const std::vector<int>& descriptors) {
  const std::vector<std::string> frames = socket_->receive(seconds, descriptors);
  if (frames.empty()) return std::nullopt;
  try {
    if (frames.size() != 2)
      throw Error("cannot read a message: it has {} frames instead of one", frames.size() - 1);
    return std::pair(frames[0], decode(frames[1]));
  } catch (const Error& error) {
    log(LogLevel::Warning, "{}", error.what());
    send(frames[0], message::Refusal{fmt::format("the coordinator {}", error.what())});
    return std::nullopt;
  }
}

Connection::Connection(const std::string& address)
    : socket_(std::make_unique<Socket>(zmq::socket_type::dealer)) {
  // What was meant for one coordinator must not queue up for the next.
  (*socket_)->set(zmq::sockopt::immediate, true);
  (*socket_)->set(zmq::sockopt::reconnect_ivl, 50);
  (*socket_)->set(zmq::sockopt::reconnect_ivl_max, 500);
  try {
    (*socket_)->connect(address);
  } catch (const zmq::error_t& error) {
    throw InputError("cannot use the address {}: {}", address, error.what());
  }
}

Connection::~Connection() = default;

bool Connection::send(const Message& message) { return socket_->send(encode(message), false); }

std::optional<Message> Connection::receive(double seconds, const std::vector<int>& descriptors) {
  const std::vector<std::string> frames = socket_->receive(seconds, descriptors);
  if (frames.empty()) return std::nullopt;
  return decode(frames[0]);
}

}  // namespace tuneyard
