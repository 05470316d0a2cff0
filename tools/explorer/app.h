// The explorer as a whole: what it holds, and what it answers to a request.
#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "executor/plan/program.h"
#include "tools/explorer/executions.h"
#include "tools/explorer/http_server.h"
#include "tools/explorer/plan_check.h"
#include "tools/explorer/winner_index.h"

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

/// Each member is safe from several threads.
struct App {
  /// Throws InputError for an address that may not be used.
  App(ClientSettings settings, std::vector<Model> models, bool is_read_only);

  const bool read_only;
  std::vector<std::shared_ptr<const Model>> opened;
  std::stop_source closing;  ///< Ends the child processes that requests are waiting for.
  Monitor monitor;
  WinnerIndex winners;
  Executions executions;
  FifoCache<Model> stored_models{16};
  FifoCache<std::vector<Device>> own_devices{1};
  // These two are by the ids of a model and its run.
  FifoCache<plan::Program> programs{32};
  FifoCache<Json> checks{256};
};

/// An `HttpServer::Handler`.
Reply respond(App& app, const Request& request);

}  // namespace tuneyard::explorer
