// The part of a sandbox that checks and times plans for graphs. Unlike the part for kernels, it
// goes from one workload to the next, since loading LibTorch takes a while.
#pragma once

#include <map>
#include <memory>

#include "executor/plan/plan_executor.h"
#include "harness/compiled.h"
#include "harness/gpu_sampler.h"

namespace tuneyard {

class PlanRunner final : public Runner {
 public:
  Measurement prepare(const Setup& setup, const Files& files) override;
  void load(const Executable& executable) override;
  Measurement run(InputKind inputs) override;
  Measurement verify(InputKind inputs) override;
  Measurement sample(const SamplingPlan& sampling, Timing timing) override;

 private:
  struct LoadedPlan {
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

  void open(const Setup& setup, const Files& files);
  bool is_on_gpu(int root) const;
  TrialMemory& memory_for(int root) const;
  plan::Strided view_of(int root, bool on_host) const;
  void compute_reference(bool on_host);
  plan::Strided hand_over(int root, LoadedPlan& loaded) const;
  plan::Invocation invocation() const;
  void call(const plan::Invocation& how);

  const aten::LibTorch* library_ = nullptr;
  std::vector<LocalDevice> devices_;  // The leased one, and the CPU.
  std::optional<LeasedGpu> gpu_;
  std::string precision_;
  bool has_vram_budget_ = false;
  std::optional<plan::Lowerings> lowerings_;
  /// By root: those that are given, and the reference's results. Those that the graph has on a GPU
  /// lie on the leased one.
  std::map<int, std::unique_ptr<TrialTensor>> values_;
  std::map<int, MappedBytes> in_file_;  // Instead, the weights that the user has mapped.
  std::map<std::string, LoadedPlan> loaded_;
  LoadedPlan* current_ = nullptr;
  std::vector<plan::Memory> results_;
  cpu::ThreadPool pool_;
};

}  // namespace tuneyard
