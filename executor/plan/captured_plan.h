// A plan's launches as one CUDA or HIP graph. A graph has fixed addresses, so each call copies its
// inputs in and its results out.
#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "executor/plan/device_runtime.h"

namespace tuneyard::plan {

/// Safe from several threads. Calls on different streams take turns on the device, since they share
/// its memory. Its functions throw Error.
class CapturedPlan {
 public:
  /// Queues the plan as `call` says, and gives its results.
  using Enqueue =
      std::function<std::vector<Memory>(const std::vector<Memory>& inputs, const Call& call)>;

  /// `enqueue` has run on this thread before, so it has nothing left to load. `runtime`, which is a
  /// GPU, must outlive it.
  CapturedPlan(DeviceRuntime& runtime, const aten::LibTorch& library,
               std::vector<int64_t> input_bytes, std::vector<int64_t> result_bytes,
               const Enqueue& enqueue);
  CapturedPlan(const CapturedPlan&) = delete;
  CapturedPlan& operator=(const CapturedPlan&) = delete;
  ~CapturedPlan();

  /// The stream of `call` must be LibTorch's current one.
  std::vector<Memory> run(const std::vector<Memory>& inputs, const Call& call);

 private:
  DeviceRuntime& runtime_;
  std::vector<int64_t> input_bytes_;
  std::vector<int64_t> result_bytes_;
  std::unique_ptr<gpu::Context> context_;
  std::shared_ptr<void> capture_stream_;
  std::function<void()> replay_;
  std::vector<Memory> memory_;  // All that the graph uses, with its inputs first.
  std::vector<Memory> results_;

  std::mutex turn_;
  gpu::Handle done_;  // The end of the latest call.
  std::optional<std::pair<void*, std::thread::id>> latest_stream_;
};

}  // namespace tuneyard::plan
