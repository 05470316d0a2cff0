#include "worker/gpu_sampler.h"

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/gpu/module.h"
#include "support/clock.h"

namespace tuneyard {
namespace {

/// Well within a driver's queue, so that no launch blocks.
constexpr int64_t kMostQueued = 256;
constexpr int64_t kUsualCyclesPerLaunch = 20'000;
/// About a second. Where launches block, as under a debugger, no delay is long enough.
constexpr int64_t kLongestDelay = int64_t{1} << 30;
constexpr int64_t kFlushThreads = 256;

void* as_argument(int64_t number) { return std::bit_cast<void*>(number); }

}  // namespace

// The counter of some AMD GPUs has only 20 bits. The flush reads, since written lines would be
// written back during the timed call.
std::string gpu_instruments_source() {
  return R"(extern "C" __global__ void tuneyard_delay(long long cycles) {
  for (long long last = clock64(); cycles > 0;) {
    const long long now = clock64();
    cycles -= (now - last) & 0xfffff;
    last = now;
  }
}
extern "C" __global__ void tuneyard_flush(unsigned long long* words, long long count) {
  unsigned long long seen = 0;
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    seen |= words[i];
  if (seen == 1) words[0] = seen;
}
)";
}

GpuSampler::GpuSampler(gpu::Context& context, gpu::Gpu gpu, const Path& instruments)
    : context_(context),
      gpu_(std::move(gpu)),
      image_(read_file(instruments, gpu::kMaxBinaryBytes)),
      module_(context.load(image_)),
      delay_(context.kernel(module_, "tuneyard_delay", 0)),
      flush_(context.kernel(module_, "tuneyard_flush", 0)),
      start_(context.make_event()),
      end_(context.make_event()),
      cycles_per_launch_(kUsualCyclesPerLaunch) {}

double GpuSampler::time_once(const std::function<void()>& call) {
  context_.record(start_);
  call();
  context_.record(end_);
  context_.synchronize();
  return context_.seconds_between(start_, end_);
}

void GpuSampler::flush() {
  std::array arguments{filler_.get(), as_argument(gpu_.target.flush_bytes() / 8)};
  context_.launch(flush_, 8 * int64_t{gpu_.target.multiprocessors}, kFlushThreads, 0, arguments);
}

// The calls queue up behind a kernel that only waits, and then run with no gaps but the device's
// own. If it has ended before all are queued, the next one waits longer.
std::optional<double> GpuSampler::time_queued(const Subject& subject, int64_t repeats, int launches,
                                              Timing timing) {
  for (;; cycles_per_launch_ *= 2) {
    const int64_t cycles = cycles_per_launch_ * (repeats * launches + 8);
    std::array arguments{as_argument(std::min(cycles, kLongestDelay))};
    if (subject.restore) subject.restore();
    context_.launch(delay_, 1, 1, 0, arguments);
    if (timing == Timing::Cold) flush();
    context_.record(start_);
    for (int64_t i = 0; i < repeats; ++i) subject.call();
    context_.record(end_);
    const bool has_started = context_.has_happened(start_);
    context_.synchronize();
    if (!has_started) break;
    if (cycles >= kLongestDelay) return std::nullopt;
  }
  // One late launch should not slow all later samples.
  cycles_per_launch_ =
      std::max(kUsualCyclesPerLaunch, cycles_per_launch_ - cycles_per_launch_ / 16);
  return context_.seconds_between(start_, end_);
}

std::vector<double> GpuSampler::take_samples(const Subject& subject, int launches,
                                             const SamplingPlan& plan, Timing timing) {
  const double deadline = monotonic_seconds() + plan.seconds;
  int64_t repeats = 1;
  if (timing == Timing::Warm) {
    // Finding out how many calls make a sample also warms the caches.
    const double seconds = std::max(time_queued(subject, 1, launches, timing).value_or(1), 1e-6);
    // A single call's time has the events' own cost in it.
    repeats = std::min<int64_t>(static_cast<int64_t>(2 * kSampleSeconds / seconds),
                                kMostQueued / launches);
    repeats = subject.restore ? 1 : std::max<int64_t>(repeats, 1);
  } else if (!filler_) {
    filler_ = context_.allocate(gpu_.target.flush_bytes());
    context_.fill(filler_.get(), 0x5A, gpu_.target.flush_bytes());
  }
  std::vector<double> samples;
  for (int attempt = 0; plan.goes_on(samples.size(), attempt, deadline); ++attempt) {
    const bool was_throttled = gpu_.monitor->is_throttled();
    const std::optional<double> seconds = time_queued(subject, repeats, launches, timing);
    if (!seconds) break;
    if (*seconds > 0 && !was_throttled && !gpu_.monitor->is_throttled())
      samples.push_back(*seconds / static_cast<double>(repeats));
  }
  return samples;
}

}  // namespace tuneyard
