// A client's or worker's side of the conversation with a coordinator. It says hello, keeps the
// heartbeat going, and says hello again when the coordinator has restarted.
#pragma once

#include "protocol/sockets.h"
#include "support/clock.h"

namespace tuneyard {

class Session {
 public:
  Session(const std::string& address, const std::optional<Credentials>& credentials,
          std::vector<Device> devices);

  /// False, and the message is dropped, unless the coordinator has welcomed us.
  bool send(const Message& message);

  /// As `Connection::receive`; it may also give nothing early. `Welcome` means that the coordinator
  /// knows nothing of what was sent before. A refusal is thrown, as Error or InputError.
  std::optional<Message> receive(double seconds, const std::vector<int>& descriptors = {});

  /// Says hello again, with other devices.
  void offer(std::vector<Device> devices);

  bool is_welcome() const { return welcome_; }
  std::string suspicion() const { return connection_.suspicion(); }
  /// Since the coordinator was last heard, or since the start.
  double silence_seconds() const { return monotonic_seconds() - heard_at_; }

 private:
  Connection connection_;
  message::Hello hello_;
  bool welcome_ = false;
  double heard_at_ = monotonic_seconds();
  double speak_at_ = 0;
};

}  // namespace tuneyard
