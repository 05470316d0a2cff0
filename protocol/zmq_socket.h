// What a Listener and a Connection use of ZeroMQ, without its headers.
#pragma once

#include <memory>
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
  };
  /// Does not wait.
  Received receive();

  /// Until this socket, `other` or one of `descriptors` has something to read.
  void wait(double seconds, Socket* other, const std::vector<int>& descriptors);

 private:
  std::shared_ptr<zmq::context_t> context_;
  std::unique_ptr<zmq::socket_t> socket_;
};

}  // namespace tuneyard
