// A thread with a processor to itself, whose caches and heap then hold only its own work.
// It spins between pieces, since a virtual processor that sleeps is lent to other tenants.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <thread>
#include <vector>

namespace tuneyard::bench {

class OwnCore {
 public:
  /// While it lasts, the thread that made it keeps to the other processors, if there are any.
  OwnCore();
  OwnCore(const OwnCore&) = delete;
  OwnCore& operator=(const OwnCore&) = delete;
  ~OwnCore();

  /// Waits until `work` has run there, and throws what that has thrown.
  void run(const std::function<void()>& work);

 private:
  void serve(const std::stop_token& stop);

  const std::vector<int64_t> processors_;
  std::atomic<std::packaged_task<void()>*> next_ = nullptr;
  std::jthread thread_;
};

}  // namespace tuneyard::bench
