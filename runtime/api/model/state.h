#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "runtime/api/model/shape_counts.h"
#include "runtime/api/model/spec.h"
#include "runtime/api/model/tensors.h"
#include "tuneyard/model.h"

namespace tuneyard::tt {

class PlanProvider;

/// `values` has those of `graph` at some sizes.
std::vector<Output> outputs_of(const graph::Graph& graph,
                               const std::vector<const graph::Value*>& values);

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

  /// For the sizes of `how`. If no build is for this machine, one is made without measuring.
  /// For a call that is being captured, nothing is loaded, and what it gives is never replaced.
  std::shared_ptr<Running> running(const plan::Invocation& how = {});
  /// After a call at the sizes of `how`. It has hot sizes tuned in the background.
  void note_call(const plan::Invocation& how, std::shared_ptr<Running> ran);
  /// If it is the plan of some hot sizes, they go back to that of their range.
  bool withdraw(const Running& faulty);
  bool was_captured();
  /// The build that was asked for, or that the latest call ran, and how it runs here if it does.
  std::pair<std::shared_ptr<const Build>, std::shared_ptr<Running>> shown();
  std::vector<std::shared_ptr<const Build>> builds();
  /// Each with "range", "tuning" or "own", for the plan that it has.
  std::vector<std::pair<ShapeCounts::Entry, std::string>> counted_shapes();

  std::shared_ptr<const Weights> weights();
  void set_weights(std::vector<OwnedTensor> weights);

  const std::shared_ptr<const ModelSpec> spec;
  std::vector<Output> outputs;
  std::vector<int> written_inputs;
  std::atomic<int64_t> runs = 0;

 private:
  std::shared_ptr<Running> load(const std::shared_ptr<const Build>& build);
  void take_arrivals();
  /// In the background, where the provider is made too. They are for all sizes if none are given.
  void await_winners(std::function<std::shared_ptr<PlanProvider>()> make_provider,
                     const Shape& hot_sizes = {});
  void forget_constants();

  Settings settings_;
  std::recursive_mutex mutex_;
  std::shared_ptr<const Weights> weights_;
  std::vector<std::shared_ptr<const Build>> builds_;
  std::shared_ptr<const Build> shown_;
  std::vector<std::shared_ptr<Running>> running_;  // By ascending cuts.
  std::map<Shape, std::shared_ptr<Running>> hot_;  // Null while they are being tuned.
  std::shared_ptr<Running> latest_;
  plan::SharedConstants constants_;
  ShapeCounts counts_;
  std::shared_ptr<PlanProvider> postponed_;      // Its search starts once the model is hot.
  std::set<std::shared_ptr<Running>> captured_;  // Those that callers' graphs use.
  // From the background, whose thread may not touch the weights: their owner could be freeing them.
  std::vector<Build> arrivals_;
  std::map<Shape, Build> hot_arrivals_;
};

}  // namespace tuneyard::tt
