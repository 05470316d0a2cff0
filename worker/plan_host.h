// The part of a sandbox that checks and times plans for graphs. Unlike the part for kernels, it
// goes from one workload to the next, since loading LibTorch takes a while.
#pragma once

#include <map>
#include <memory>

#include "executor/plan/plan_executor.h"
#include "kernels/binary_cache.h"
#include "worker/gpu_sampler.h"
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
    std::vector<plan::Memory> memory;  // Of the inputs and weights that it needs elsewhere.
    std::vector<plan::Strided> inputs;
    bool waits = false;  // For its GPU, so that its calls cannot be queued ahead of that.
  };
  struct LeasedGpu {
    LeasedGpu(const gpu::Gpu& gpu, const Path& binary);

    GpuInstruments instruments;
    std::unique_ptr<TrialMemory> memory;
    GpuSampler sampler;
  };

  void open(const SandboxRequest& request);
  void prepare(const SandboxRequest& request);
  bool is_on_gpu(int root) const;
  TrialMemory& memory_for(int root) const;
  plan::Strided view_of(int root, bool on_host) const;
  void compute_reference(bool on_host);
  void load(const std::string& library);
  plan::Strided hand_over(int root, Candidate& candidate) const;
  plan::Invocation invocation() const;
  void call(const plan::Invocation& how);
  Measurement run();
  Measurement verify() const;
  Measurement sample(const SandboxRequest& request);

  const aten::LibTorch* library_ = nullptr;
  std::vector<LocalDevice> devices_;  // The leased one, and the CPU.
  std::optional<LeasedGpu> gpu_;
  std::string precision_;
  std::optional<plan::Lowerings> lowerings_;
  /// By root: those that are given, and the reference's results. Those that the graph has on a GPU
  /// lie on the leased one.
  std::map<int, std::unique_ptr<TrialTensor>> values_;
  std::map<std::string, Candidate> candidates_;
  Candidate* current_ = nullptr;
  std::vector<plan::Memory> results_;
  cpu::ThreadPool pool_;
};

}  // namespace tuneyard
