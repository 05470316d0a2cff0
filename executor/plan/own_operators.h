// A user's own operator runs only in a process that has loaded its library. Workers run a stand-in
// for it, and the process that has it times it during its first calls, on the user's own data.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "executor/plan/device_runtime.h"

namespace tuneyard::plan {

/// It is not one of ATen's, and has no lowering. Such a node is a region of its own.
bool is_own_operator(const graph::Graph& graph, int node);

/// Each such node becomes a copy of further inputs or weights, with the forms of its outputs. It
/// still reads the roots that it did, so the plans of the two graphs are the same.
graph::Graph with_stand_ins(graph::Graph graph);

/// Times a step's first runs. On a GPU, that means waiting, so it times one, and none that is
/// captured.
class StepTimer {
 public:
  /// `runtime` must outlive it.
  explicit StepTimer(DeviceRuntime& runtime) : runtime_(runtime) {}

  std::vector<Memory> run(const aten::Sequence& sequence, const std::vector<std::byte*>& inputs);
  /// The median so far.
  std::optional<double> seconds() const;

 private:
  DeviceRuntime& runtime_;
  mutable std::mutex mutex_;
  std::vector<double> samples_;
};

}  // namespace tuneyard::plan
