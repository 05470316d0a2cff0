// Runs a program. Each of its queues has a thread, so transfers and devices overlap.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "executor/kernel_executor.h"
#include "executor/plan/binaries.h"
#include "executor/plan/constants.h"

namespace tuneyard::plan {

/// When a step ran, in seconds from the start of its request.
struct Slot {
  double start = 0;
  double end = 0;
};

/// Safe from several threads: each request has arenas of its own, which later ones reuse. Its
/// functions throw Error.
class PlanExecutor {
 public:
  /// `devices` is what `locate` gives. It needs weights before it can run.
  PlanExecutor(Program program, const std::vector<LocalDevice>& devices, const Binaries& binaries,
               const aten::LibTorch& library);

  const Program& program() const { return program_; }
  /// Where the caller has an input or a weight, or gets a result.
  Station& station_of(int root) const;

  /// They must last until others are set and the requests under way have ended.
  void set_weights(std::vector<Strided> weights);

  /// Gets a region's step, and one of its roots in host memory, which lasts as long as the call.
  using Observer = std::function<void(const Step& step, int root, const std::byte* data)>;
  /// Returns the results when they are complete, and does not make the graph's writes. Throws
  /// InputError for a subscript out of range.
  std::vector<Memory> run(const std::vector<Strided>& inputs, const Observer& observer = {});

  /// By step, of the latest run. A GPU's step ends when it is queued, unless another queue needs
  /// it.
  std::vector<Slot> latest_run() const;

 private:
  class Request;
  /// By place.
  struct Workspace {
    std::vector<Memory> arenas;
    std::vector<std::pair<int64_t, Memory>> scratch;
  };
  struct Loaded {
    std::shared_ptr<KernelExecutor> kernel;
    std::unique_ptr<aten::Sequence> sequence;
    bool is_awaited = false;
  };

  std::shared_ptr<const Constants> current_constants();
  Workspace take_workspace();

  Program program_;
  const aten::LibTorch& library_;
  Stations stations_;
  std::vector<Loaded> loaded_;            // By step.
  std::vector<std::vector<int>> queues_;  // Those that have steps, the host's first.

  mutable std::mutex mutex_;
  std::shared_ptr<const Constants> constants_;
  std::vector<Workspace> idle_;
  std::vector<Slot> latest_;
};

}  // namespace tuneyard::plan
