// A coordinator on a thread of this process, with real sockets and a real store.
#pragma once

#include <future>
#include <thread>

#include "coordinator/service.h"

namespace tuneyard::test {

class Served {
 public:
  /// Returns once it listens.
  explicit Served(CoordinatorSettings settings) {
    std::promise<CoordinatorAddresses> ready;
    std::future<CoordinatorAddresses> addresses = ready.get_future();
    thread_ =
        std::jthread([this, settings = std::move(settings), ready = std::move(ready)]() mutable {
          run_coordinator(settings, stop_.fd(),
                          [&](const CoordinatorAddresses& bound) { ready.set_value(bound); });
        });
    addresses_ = addresses.get();
  }
  Served(const Served&) = delete;
  Served& operator=(const Served&) = delete;
  ~Served() { stop_.notify(); }

  const CoordinatorAddresses& addresses() const { return addresses_; }

 private:
  Notifier stop_;
  CoordinatorAddresses addresses_;
  std::jthread thread_;
};

}  // namespace tuneyard::test
