// What a Listener and a Connection use of ZeroMQ, without its headers.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace zmq {
class context_t;  // NOLINT(readability-identifier-naming)
class socket_t;   // NOLINT(readability-identifier-naming)
}  // namespace zmq

namespace tuneyard {

class Socket {
 public:
  /// `type` is ZeroMQ's number for it. Sockets that talk within the process need one context.
  explicit Socket(int type, const Socket* beside = nullptr);
  ~Socket();

  zmq::socket_t* operator->() { return socket_.get(); }

  bool send(std::string_view frame, bool more);

  struct Received {
    std::vector<std::string> frames;  ///< None if there was no message.
    std::string user;                 ///< Whom authentication took the sender for, if anyone.
    int descriptor = -1;              ///< Of the connection, which may have closed since.
  };
  /// Does not wait.
  Received receive();

  /// A socket that gets these of its `ZMQ_EVENT`s. Call `stop_monitoring` before it goes, since an
  /// event that no one is there to read would block ZeroMQ's thread.
  std::unique_ptr<Socket> monitor(int events);
  void stop_monitoring();
  struct Event {
    uint16_t kind = 0;
    uint32_t detail = 0;
  };
  /// For such a socket. Does not wait.
  std::optional<Event> receive_event();

  /// Until this socket, `other` or one of `descriptors` has something to read.
  void wait(double seconds, Socket* other, const std::vector<int>& descriptors);

 private:
  std::shared_ptr<zmq::context_t> context_;
  std::unique_ptr<zmq::socket_t> socket_;
};

}  // namespace tuneyard
