#include "support/interrupt.h"

#include <atomic>
#include <csignal>

#include "support/descriptor.h"

namespace tuneyard {
namespace {

std::atomic<int> last_signal = 0;

const Notifier& notifier() {
  static const Notifier instance;
  return instance;
}

}  // namespace

int catch_interrupts() {
  const int fd = notifier().fd();
  struct sigaction action{};
  action.sa_handler = [](int number) {
    last_signal = number;
    notifier().notify();
  };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  return fd;
}

bool was_terminated() { return last_signal == SIGTERM; }

}  // namespace tuneyard
