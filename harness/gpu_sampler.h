// Times work on a GPU between two device events, inside the sandbox.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "harness/gpu_instruments.h"
#include "harness/sampler.h"
#include "tunable/trial.h"

namespace tuneyard {

/// What is to be timed. Both functions only queue work on the instruments' stream.
struct GpuTimedCall {
  std::function<void()> call;
  /// If set, it comes before each call, and its time is taken off.
  std::function<void()> restore;
  int launches = 1;  ///< About how many a call makes.
  bool can_be_captured = true;
};

/// `instruments` must outlive it.
class GpuSampler {
 public:
  explicit GpuSampler(GpuInstruments& instruments);

  /// Seconds for one call, with whatever delay its launches have.
  double time_once(const std::function<void()>& call);

  /// Seconds for one call, without its launches. A sample is rough if the device was throttled.
  /// Nothing if the calls cannot be queued ahead of the device, as when they wait for it.
  std::optional<Measurement> take_samples(const GpuTimedCall& timed, const SamplingPlan& plan,
                                          Timing timing);

 private:
  struct Batch {
    std::function<void()> enqueue;
    int64_t launches = 1;
  };

  Batch batch_of(const std::function<void()>& step, int64_t repeats, const GpuTimedCall& timed);
  std::optional<double> time_queued(const Batch& batch);
  void flush();

  GpuInstruments& instruments_;
  gpu::Context& context_;
  gpu::Handle start_;
  gpu::Handle end_;
  gpu::Handle filler_;
  int64_t cycles_per_launch_;  // That the host is thought to need.
};

}  // namespace tuneyard
