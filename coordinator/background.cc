#include "coordinator/background.h"

#include <algorithm>
#include <utility>

namespace tuneyard {

BackgroundThreads::BackgroundThreads()
    : threads_(std::clamp(std::thread::hardware_concurrency(), 2U, 8U)) {
  for (std::jthread& thread : threads_)
    thread = std::jthread([this](const std::stop_token& stop) { serve(stop); });
}

void BackgroundThreads::run(std::function<void()> work, Done done) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back({std::move(work), std::move(done)});
  arrived_.notify_one();
}

void BackgroundThreads::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (arrived_.wait(lock, stop, [&] { return !waiting_.empty(); }) && !stop.stop_requested()) {
    Item item = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    try {
      item.work();
    } catch (const std::exception&) {
      item.error = std::current_exception();
    }
    lock.lock();
    ended_.push_back(std::move(item));
    doorbell_.ring();
  }
}

void BackgroundThreads::finish() {
  doorbell_.clear();
  std::unique_lock lock(mutex_);
  const std::deque<Item> ended = std::exchange(ended_, {});
  lock.unlock();
  for (const Item& item : ended) item.done(item.error);
}

}  // namespace tuneyard
