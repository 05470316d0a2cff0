#include "support/interrupt.h"

#include <csignal>

#include "support/descriptor.h"

namespace tuneyard {
namespace {

const Doorbell& doorbell() {
  static const Doorbell instance;
  return instance;
}

}  // namespace

int catch_interrupts() {
  const int fd = doorbell().fd();
  struct sigaction action{};
  action.sa_handler = [](int) { doorbell().ring(); };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  return fd;
}

}  // namespace tuneyard
