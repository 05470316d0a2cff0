// A program that is loaded onto this machine's devices, with its weights.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "executor/plan/binaries.h"
#include "executor/plan/program_call.h"

namespace tuneyard::plan {

/// Safe from several threads. Its functions throw Error.
class PlanExecutor {
 public:
  /// `devices` is what `locate` gives. It needs weights before it can run.
  PlanExecutor(Program given, const std::vector<LocalDevice>& devices, const Binaries& binaries,
               const aten::LibTorch& library);

  const Program& program() const { return loaded_.program; }
  /// Throws InputError for sizes that it cannot run at.
  std::shared_ptr<const SizedProgram> at(const Shape& sizes) { return resizer_->at(sizes); }
  /// Where the caller has an input or a weight, or gets a result.
  DeviceRuntime& runtime_of(int root) const;

  /// They must last until others are set and the requests under way have ended. It waits for the
  /// GPUs. A graph that has captured a call gets the new values of those that are folded or packed.
  void set_weights(std::vector<Strided> weights, SharedConstants* shared = nullptr);

  /// Of the weights that were last set.
  std::shared_ptr<const MappedWeights> mapped_weights();

  /// Says that calls may still be queued when it ends, so that it must then wait for the GPUs.
  void retire();

  /// Returns the results once they are queued, and does not make the graph's writes.
  std::vector<Memory> run(const std::vector<Strided>& inputs, const Invocation& how = {});
  /// Waits for such a call.
  void synchronize(const Invocation& how = {}) const;
  /// Whether such a call would go into a graph.
  bool is_capturing(const Invocation& how) const;
  /// Has LibTorch queue its work as such a call does, until the result is dropped.
  std::shared_ptr<void> enter_stream(const Invocation& how) const;

  /// Why a plan that is to be replayed as a graph is launched step by step; empty if it is not.
  std::string capture_failure() const;
  /// By step, of the latest run that was not a replay.
  std::vector<StepTime> latest_run() const;
  /// By region, for the user's own operators that have run.
  std::map<int, double> own_operator_seconds() const;

 private:
  struct Prepared;

  std::shared_ptr<Prepared> prepare(std::vector<Strided> weights, const Prepared* earlier,
                                    SharedConstants* shared) const;
  std::shared_ptr<Prepared> current();
  std::vector<Call> calls_for(const Invocation& how) const;
  std::vector<Memory> take_in(const SizedProgram& sized, const std::vector<Strided>& inputs,
                              const Constants& constants) const;
  std::vector<Memory> run_steps(const SizedProgram& sized, const Constants& constants,
                                const std::vector<Call>& calls, const std::vector<Memory>& given,
                                const Invocation& how);
  void capture(Prepared& prepared, const std::vector<Call>& calls,
               const std::vector<Memory>& given);

  LoadedProgram loaded_;
  const aten::LibTorch& library_;
  std::optional<Resizer> resizer_;
  int home_ = kHost;  // The GPU that `Invocation` speaks of, if any.
  bool has_transfers_ = false;
  std::atomic<bool> was_captured_ = false;

  mutable std::mutex mutex_;
  std::shared_ptr<Prepared> prepared_;
  std::vector<std::pair<int64_t, Memory>> host_arenas_;  // Idle ones, with their sizes.
  std::vector<StepTime> latest_;
  std::string capture_failure_;
};

}  // namespace tuneyard::plan
