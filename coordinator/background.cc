#include "coordinator/background.h"

#include <algorithm>
#include <utility>

#include "support/clock.h"

namespace tuneyard {

// One thread more than any owner may have.
BackgroundThreads::BackgroundThreads()
    : width_(std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 2, 8) + 1),
      threads_(width_) {
  for (std::jthread& thread : threads_)
    thread = std::jthread([this](const std::stop_token& stop) { serve(stop); });
}

void BackgroundThreads::run(const std::string& owner, std::function<void()> work, Done done) {
  const std::lock_guard lock(mutex_);
  queues_[owner].waiting.push_back({std::move(work), std::move(done)});
  arrived_.notify_one();
}

double BackgroundThreads::seconds_without_progress() {
  const std::lock_guard lock(mutex_);
  return running_ < width_ ? 0 : monotonic_seconds() - started_at_;
}

BackgroundThreads::Queues::iterator BackgroundThreads::next_in_line() {
  const auto is_blocked = [&](const Queue& queue) {
    return queue.waiting.empty() || queue.running == width_ - 1;
  };
  const auto next = std::ranges::min_element(queues_, {}, [&](const auto& each) {
    return std::tuple(is_blocked(each.second), each.second.running, each.second.turn);
  });
  return next == queues_.end() || is_blocked(next->second) ? queues_.end() : next;
}

void BackgroundThreads::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto has_work = [&] { return next_in_line() != queues_.end(); };
  while (arrived_.wait(lock, stop, has_work) && !stop.stop_requested()) {
    const auto entry = next_in_line();
    Queue& queue = entry->second;
    Item item = std::move(queue.waiting.front());
    queue.waiting.pop_front();
    queue.turn = ++turns_;
    ++queue.running;
    ++running_;
    started_at_ = monotonic_seconds();
    lock.unlock();
    try {
      item.work();
    } catch (const std::exception&) {
      item.error = std::current_exception();
    }
    lock.lock();
    --running_;
    if (--queue.running == 0 && queue.waiting.empty()) queues_.erase(entry);
    if (has_work()) arrived_.notify_one();
    ended_.push_back(std::move(item));
    notifier_.notify();
  }
}

void BackgroundThreads::finish() {
  notifier_.clear();
  std::unique_lock lock(mutex_);
  const std::deque<Item> ended = std::exchange(ended_, {});
  lock.unlock();
  for (const Item& item : ended) item.done(item.error);
}

}  // namespace tuneyard
