// Work that is too slow for the coordinator's own thread, such as analysis and search.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "support/descriptor.h"

namespace tuneyard {

class Background {
 public:
  using Done = std::function<void(std::exception_ptr)>;

  virtual ~Background() = default;
  /// Pieces of `work` may run at the same time. Later, `done` runs on the coordinator's thread
  /// with what its work threw, if anything. No `owner` can keep another's work waiting for long.
  virtual void run(const std::string& owner, std::function<void()> work, Done done) = 0;
};

class BackgroundThreads final : public Background {
 public:
  BackgroundThreads();

  void run(const std::string& owner, std::function<void()> work, Done done) override;

  /// Readable when `finish` has something to do.
  int fd() const { return notifier_.fd(); }
  /// Runs the `done` of all work that has ended.
  void finish();
  /// For how long every thread has been at its present work; 0 if one is free.
  double seconds_without_progress();

 private:
  struct Item {
    std::function<void()> work;
    Done done;
    std::exception_ptr error;
  };

  struct Queue {
    std::deque<Item> waiting;
    int running = 0;
    uint64_t turn = 0;  // When it was last served.
  };
  using Queues = std::map<std::string, Queue>;

  Queues::iterator next_in_line();
  void serve(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any arrived_;
  const int width_;
  Queues queues_;  // By owner.
  int running_ = 0;
  uint64_t turns_ = 0;
  double started_at_ = 0;  // The latest piece of work.
  std::deque<Item> ended_;
  Notifier notifier_;
  std::vector<std::jthread> threads_;
};

}  // namespace tuneyard
