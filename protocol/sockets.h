// Messages over ZeroMQ. Each object belongs to one thread, and no send ever blocks.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "protocol/messages.h"

namespace tuneyard {

/// Throws InputError unless `address` is ipc://PATH, or is open to others and `insecure` allows it.
void check_address(const std::string& address, bool insecure);

/// Names one connection to a listener. A peer that reconnects gets a new one.
using PeerId = std::string;

/// The coordinator's way out, so that tests can stand in for the network.
class Transport {
 public:
  virtual ~Transport() = default;
  /// False if the peer is gone, or has stopped reading.
  virtual bool send(const PeerId& peer, const Message& message) = 0;
};

class Socket;

class Listener final : public Transport {
 public:
  Listener();
  ~Listener() override;

  /// Returns the address with any wildcard port filled in. Throws Error.
  std::string bind(const std::string& address);

  bool send(const PeerId& peer, const Message& message) override;

  /// Nothing after `seconds`, or once one of `descriptors` is readable. A message that cannot be
  /// read is refused here, and gives nothing too.
  std::optional<std::pair<PeerId, Message>> receive(double seconds,
                                                    const std::vector<int>& descriptors = {});

 private:
  std::unique_ptr<Socket> socket_;
};

/// Connects in the background, and again whenever the link breaks.
class Connection {
 public:
  /// Throws InputError for an address that ZeroMQ cannot use.
  explicit Connection(const std::string& address);
  ~Connection();

  /// False, and the message is dropped, if there is no link.
  bool send(const Message& message);
  /// As for `Listener`, but throws Error for a message that cannot be read.
  std::optional<Message> receive(double seconds, const std::vector<int>& descriptors = {});

 private:
  std::unique_ptr<Socket> socket_;
};

}  // namespace tuneyard
