// The kernels with which a sandbox makes, examines and times on a GPU.
#pragma once

#include <string>

#include "harness/trial_tensor.h"
#include "kernels/gpu/vendor.h"

namespace tuneyard {

/// It is both CUDA and HIP.
std::string gpu_instruments_source();

/// An open GPU, with that source's binary loaded. Throws as gpu::Context does.
class GpuInstruments {
 public:
  GpuInstruments(gpu::Gpu gpu, const Path& binary);

  const gpu::Gpu& gpu() const { return gpu_; }
  gpu::Context& context() const { return *context_; }

  /// Queues the kernel `name` with enough threads for `items`. Each argument takes 8 bytes.
  template <typename... Arguments>
  void launch(const std::string& name, int64_t items, Arguments... arguments) {
    static_assert(((sizeof arguments == sizeof(int64_t)) && ...));
    std::array<void*, sizeof...(arguments)> places{static_cast<void*>(&arguments)...};
    launch_with(name, items, places.data());
  }

 private:
  void launch_with(const std::string& name, int64_t items, void** places);

  gpu::Gpu gpu_;
  std::unique_ptr<gpu::Context> context_;
  std::string image_;
  gpu::Handle module_;
  std::map<std::string, void*> kernels_;
};

/// Trial tensors on the GPU of `instruments`, which must outlive it. A GPU's pages are too large to
/// guard with, so they lie between margins. Those that are not `Fit::Aligned` have none, so that a
/// memory checker notices even a read.
std::unique_ptr<TrialMemory> make_gpu_memory(GpuInstruments& instruments);

}  // namespace tuneyard
