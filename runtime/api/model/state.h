#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "runtime/api/model/spec.h"
#include "tuneyard/model.h"

namespace tuneyard::tt {

/// Safe from several threads. Its functions throw Error.
class Model::State : public std::enable_shared_from_this<State> {
 public:
  /// A build that is loaded onto this machine's devices.
  struct Running {
    std::shared_ptr<const Build> build;
    std::unique_ptr<plan::PlanExecutor> executor;
    std::atomic<bool> is_unchecked = false;
  };

  State(std::shared_ptr<const ModelSpec> given, std::vector<OwnedTensor> weights,
        Settings settings);

  /// Adds builds for this machine, or for `target`, as `on_cache_miss` says.
  void provide(const std::string& target, const Watcher& watcher, bool will_be_checked);
  /// They replace those for the same machines. Returns whether one of them runs here.
  bool adopt(std::vector<Build> builds);

  /// If no build is for this machine, one is made without measuring.
  /// For a call that is being captured, nothing is loaded, and what it gives is never replaced.
  std::shared_ptr<Running> running(const plan::Invocation& how = {});
  bool was_captured();
  /// The build that was asked for, and how it runs here if it does.
  std::pair<std::shared_ptr<const Build>, std::shared_ptr<Running>> shown();
  std::vector<std::shared_ptr<const Build>> builds();

  std::shared_ptr<const std::vector<OwnedTensor>> weights();
  void set_weights(std::vector<OwnedTensor> weights);

  const std::shared_ptr<const ModelSpec> spec;
  std::vector<Output> outputs;
  std::vector<int> written_inputs;
  std::atomic<int64_t> runs = 0;

 private:
  std::shared_ptr<Running> load(const std::shared_ptr<const Build>& build) const;
  void take_arrivals();

  Settings settings_;
  std::recursive_mutex mutex_;
  std::shared_ptr<const std::vector<OwnedTensor>> weights_;
  std::vector<std::shared_ptr<const Build>> builds_;
  std::shared_ptr<const Build> shown_;
  std::shared_ptr<Running> running_;
  std::set<std::shared_ptr<Running>> captured_;  // Those that callers' graphs use.
  // From the background, whose thread may not touch the weights: their owner could be freeing them.
  std::vector<Build> arrivals_;
};

}  // namespace tuneyard::tt
