#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

namespace tuneyard::explorer {

/// The latest few results of something slow, by name. Safe from several threads.
template <typename Value>
class FifoCache {
 public:
  explicit FifoCache(size_t capacity) : capacity_(capacity) {}

  /// Null if it is not there.
  std::shared_ptr<const Value> find(const std::string& name) const {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(entries_, name, &Entry::first);
    return found == entries_.end() ? nullptr : found->second;
  }

  std::shared_ptr<const Value> put(std::string name, Value value) {
    const std::lock_guard lock(mutex_);
    if (entries_.size() == capacity_) entries_.pop_back();
    entries_.emplace_front(std::move(name), std::make_shared<const Value>(std::move(value)));
    return entries_.front().second;
  }

 private:
  using Entry = std::pair<std::string, std::shared_ptr<const Value>>;

  size_t capacity_;
  mutable std::mutex mutex_;
  std::deque<Entry> entries_;
};

}  // namespace tuneyard::explorer
