// The part of a sandbox that checks and times plans for graphs. Unlike the part for kernels, it
// goes from one workload to the next, since loading LibTorch takes a while.
#pragma once

#include <map>
#include <memory>

#include "executor/plan/plan_executor.h"
#include "kernels/binary_cache.h"
#include "worker/sandbox_channel.h"

namespace tuneyard {

/// Compiles a candidate's kernels. On success, `bytes` is what a PlanHost loads as a library.
CachedBinary build_plan(const std::shared_ptr<const graph::Graph>& graph, const Options& candidate,
                        const BinaryCache& binaries, const std::string& program, double seconds,
                        const std::stop_token& stop);

class PlanHost {
 public:
  Measurement serve(const SandboxRequest& request);

 private:
  struct Candidate {
    std::unique_ptr<plan::PlanExecutor> executor;
    std::vector<plan::Memory> memory;  // Of its inputs and weights, where the graph has them.
    std::vector<plan::Strided> inputs;
  };

  void prepare(const SandboxRequest& request);
  void load(const std::string& library);
  plan::Strided hand_over(int root, Candidate& candidate) const;
  void call();
  Measurement verify() const;

  const aten::LibTorch* library_ = nullptr;
  std::vector<LocalDevice> devices_;  // The leased one, and the CPU.
  std::optional<plan::Lowerings> lowerings_;
  std::map<int, plan::Memory> values_;  // On the host: those that are given, and the reference.
  std::map<std::string, Candidate> candidates_;
  Candidate* current_ = nullptr;
  std::vector<plan::Memory> results_;
  cpu::ThreadPool pool_;
};

}  // namespace tuneyard
