// Where a sandbox runs candidates: the part of it that depends on the kind of device.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/fixture.h"
#include "harness/sampler.h"
#include "kernels/gpu/vendor.h"
#include "tunable/trial.h"

namespace tuneyard {

class Bench {
 public:
  virtual ~Bench() = default;

  /// Where the fixtures are to lie. They must not outlive the bench.
  virtual TrialMemory& memory() = 0;

  /// Makes `binary` the candidate. Throws Error.
  virtual void load(const Path& binary) = 0;
  /// Fills its scratch memory and the outputs with patterns.
  virtual void poison(Fixture& fixture) = 0;
  /// Calls it once, and returns the seconds.
  virtual double run(Fixture& fixture) = 0;
  virtual Measurement sample(Fixture& fixture, const SamplingPlan& plan, Timing timing) = 0;
  /// As `Runner::roofline`, for a fixture of a kernel.
  virtual Measurement roofline(Fixture& /*fixture*/, const SamplingPlan& /*plan*/,
                               Timing /*timing*/) {
    return {};
  }
  virtual bool has_kept_to_its_scratch() const = 0;

  /// The tensor for which the candidate has found a subscript out of range.
  std::optional<int> fault;
};

// `bound` is null unless the candidates are a template's. It and `kernel` must outlive the bench.
std::unique_ptr<Bench> make_cpu_bench(const templates::Template* bound);
/// `instruments` is the binary of `gpu_instruments_source`. Throws DriverError.
std::unique_ptr<Bench> make_gpu_bench(const Kernel& kernel, const templates::Template* bound,
                                      const gpu::Gpu& gpu, const Path& instruments);

}  // namespace tuneyard
