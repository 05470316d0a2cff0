#include "support/interrupt.h"

#include <atomic>
#include <csignal>

#include "support/descriptor.h"

namespace tuneyard {
namespace {

std::atomic<int> last_signal = 0;

const Doorbell& doorbell() {
  static const Doorbell instance;
  return instance;
}

}  // namespace

int catch_interrupts() {
  const int fd = doorbell().fd();
  struct sigaction action{};
  action.sa_handler = [](int number) {
    last_signal = number;
    doorbell().ring();
  };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  return fd;
}

bool was_terminated() { return last_signal == SIGTERM; }

}  // namespace tuneyard
