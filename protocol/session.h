// A client's or worker's side of the conversation with a coordinator. It says hello, keeps the
// heartbeat going, and says hello again when the coordinator has restarted.
#pragma once

#include "protocol/sockets.h"
#include "support/clock.h"

namespace tuneyard {

/// This process's. Its owner is TUNEYARD_OWNER, or else the user's name.
message::Hello own_hello(std::vector<Device> devices = {});

class Session {
 public:
  /// `link` and `clock` must outlive it.
  Session(Link& link, const Clock& clock, message::Hello hello)
      : link_(link), clock_(clock), hello_(std::move(hello)) {}

  /// False, and the message is dropped, unless the coordinator has welcomed us.
  bool send(const Message& message) { return welcome_ && link_.send(message); }

  /// As `Link::receive`; it may also give nothing early. `Welcome` means that the coordinator may
  /// know nothing of what was sent before. A refusal is thrown, as Error or InputError.
  std::optional<Message> receive(double seconds, const std::vector<int>& descriptors = {});

  /// Says hello again, with other devices.
  void offer(std::vector<Device> devices);

  double now() const { return clock_.now(); }
  bool is_welcome() const { return welcome_; }
  /// Since the coordinator was last heard, or since the start.
  double silence_seconds() const { return now() - heard_at_; }

 private:
  Link& link_;
  const Clock& clock_;
  message::Hello hello_;
  bool welcome_ = false;
  double heard_at_ = clock_.now();
  double speak_at_ = 0;
};

}  // namespace tuneyard
