#include "protocol/session.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "kernels/mapper.h"

namespace tuneyard {
namespace {

std::string own_name() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}:{}", host.data(), getpid());
}

}  // namespace

Session::Session(const std::string& address, const std::optional<Credentials>& credentials,
                 std::vector<Device> devices)
    : connection_(address, credentials),
      hello_{own_name(), std::move(devices), kGeneratorVersion} {}

bool Session::send(const Message& message) { return welcome_ && connection_.send(message); }

void Session::offer(std::vector<Device> devices) {
  hello_.devices = std::move(devices);
  welcome_ = false;
  speak_at_ = 0;
}

std::optional<Message> Session::receive(double seconds, const std::vector<int>& descriptors) {
  const double now = monotonic_seconds();
  if (now >= speak_at_) {
    const bool sent = connection_.send(welcome_ ? Message(message::Heartbeat{}) : hello_);
    welcome_ = welcome_ && sent;
    // With no link, look again soon at first, and less often as the silence lasts.
    speak_at_ = now + (sent ? kHeartbeatSeconds : std::clamp(silence_seconds() / 8, 0.002, 0.25));
  }
  std::optional<Message> received =
      connection_.receive(std::min(seconds, speak_at_ - now), descriptors);
  if (!received) return received;
  heard_at_ = monotonic_seconds();
  if (const auto* refusal = std::get_if<message::Refusal>(&*received)) {
    if (refusal->bad_input) throw InputError("{}", refusal->reason);
    throw Error("{}", refusal->reason);
  }
  if (std::holds_alternative<message::Welcome>(*received)) welcome_ = true;
  if (std::holds_alternative<message::Rejoin>(*received) && std::exchange(welcome_, false))
    speak_at_ = 0;
  return received;
}

}  // namespace tuneyard
