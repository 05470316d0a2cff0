// One call of a program. It takes the steps on the calling thread: a GPU's are only queued, so that
// devices overlap, and nothing waits unless data has to pass through the host.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "executor/kernel_executor.h"
#include "executor/plan/constants.h"
#include "executor/plan/own_operators.h"
#include "executor/plan/sized_program.h"
#include "executor/plan/streamer.h"

namespace tuneyard::plan {

/// When a step ran, in seconds from the start of its request. A GPU's step ends when it is queued.
struct StepTime {
  double start = 0;
  double end = 0;
};

/// What a step has at all sizes.
struct LoadedStep {
  std::shared_ptr<KernelExecutor> kernel;
  std::unique_ptr<StepTimer> timer;  ///< For a user's own operator.
};

struct LoadedProgram {
  Program program;
  DeviceRuntimes runtimes;
  std::vector<LoadedStep> steps;
  std::vector<std::vector<int>> queues;  ///< The steps of those that have any.
};

/// Gets a region's step, and one of its roots in host memory, which lasts as long as the call.
using Observer = std::function<void(const Step& step, int root, const std::byte* data)>;

/// How one call of a plan is to be made.
struct Invocation {
  /// These two are as in `Call`, for the first GPU that has an input or a result. Otherwise, and on
  /// other GPUs, a call takes LibTorch's current stream and its allocator.
  std::optional<void*> stream;
  const std::function<void*(int64_t bytes)>* allocate = nullptr;
  /// To throw InputError for a subscript out of range, it waits for a GPU's kernels that could have
  /// one. A program that has to wait for its GPUs anyway always does.
  bool is_checked = false;
  /// Fills the results of generated kernels with NaNs first. An allocator may hand out memory that
  /// still has the right values, which would hide from a check that some are never written.
  bool is_poisoned = false;
  /// A result that the graph writes to an input or a weight may be made in that one's memory.
  bool may_update = false;
  Observer observer;
  Shape sizes;  ///< None for those of the plan.
};

/// Its functions throw Error.
class ProgramCall {
 public:
  /// `calls` is by place, and their streams are LibTorch's current ones. `given` has the first
  /// buffers, which are those of that kind. All of these must outlive it.
  ProgramCall(const LoadedProgram& loaded, const SizedProgram& sized, const Constants& constants,
              const std::vector<Call>& calls, const std::vector<Memory>& given,
              std::byte* host_arena);

  /// Gives the results.
  std::vector<Memory> run(const Invocation& how);
  /// By step.
  std::vector<StepTime> take_times() { return std::move(times_); }

 private:
  int take_next_step();
  void run_step(int index, const Invocation& how);
  void perform(int index, const Invocation& how);
  void call_library(int index, bool may_update);
  void fill_view(int index, bool may_update);
  void launch(int index);
  void drop_what_is_read(const Step& step);

  const LoadedProgram& loaded_;
  const SizedProgram& sized_;
  const Program& program_;
  const std::vector<Call>& calls_;
  const std::vector<Memory>& given_;
  std::vector<Memory> arenas_;  // These two are by place.
  std::vector<std::pair<int64_t, Memory>> scratch_;
  std::vector<Memory> memory_;  // These two are by buffer.
  std::vector<size_t> reads_;
  std::vector<size_t> positions_;  // By queue.
  std::vector<bool> is_done_;
  double began_ = 0;
  std::vector<StepTime> times_;
  std::optional<Streamer> streamer_;  // Its threads end before `memory_` goes.
};

}  // namespace tuneyard::plan
