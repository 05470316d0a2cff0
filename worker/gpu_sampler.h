// Times a GPU kernel between two device events, inside the sandbox.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kernels/gpu/vendor.h"
#include "protocol/trial.h"
#include "worker/sampler.h"

namespace tuneyard {

/// The kernels that a sampler needs for itself, in source that is both CUDA and HIP.
std::string gpu_instruments_source();

/// A `call` only queues its launches. `context` must outlive it.
class GpuSampler {
 public:
  GpuSampler(gpu::Context& context, gpu::Gpu gpu, const Path& instruments);

  /// Seconds for one call, with whatever delay its launches have.
  double time_once(const std::function<void()>& call);

  /// Seconds for one call of `launches` launches. A sample is dropped if the device ever waited for
  /// the host in it, or was throttled. With something to restore, it is a single call.
  std::vector<double> take_samples(const Subject& subject, int launches, const SamplingPlan& plan,
                                   Timing timing);

 private:
  std::optional<double> time_queued(const Subject& subject, int64_t repeats, int launches,
                                    Timing timing);
  void flush();

  gpu::Context& context_;
  gpu::Gpu gpu_;
  std::string image_;
  gpu::Handle module_;
  void* delay_;
  void* flush_;
  gpu::Handle start_;
  gpu::Handle end_;
  gpu::Handle filler_;
  int64_t cycles_per_launch_;  // That the host is thought to need.
};

}  // namespace tuneyard
