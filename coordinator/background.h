// Work that is too slow for the coordinator's own thread, such as analysis and search.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "support/descriptor.h"

namespace tuneyard {

class Background {
 public:
  using Done = std::function<void(std::exception_ptr)>;

  virtual ~Background() = default;
  /// Pieces of `work` may run at the same time. Later, `done` runs on the coordinator's thread
  /// with what its work threw, if anything.
  virtual void run(std::function<void()> work, Done done) = 0;
};

class BackgroundThreads final : public Background {
 public:
  BackgroundThreads();

  void run(std::function<void()> work, Done done) override;

  /// Readable when `finish` has something to do.
  int fd() const { return doorbell_.fd(); }
  /// Runs the `done` of all work that has ended.
  void finish();

 private:
  struct Item {
    std::function<void()> work;
    Done done;
    std::exception_ptr error;
  };

  void serve(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Item> waiting_;
  std::deque<Item> ended_;
  Doorbell doorbell_;
  std::vector<std::jthread> threads_;
};

}  // namespace tuneyard
