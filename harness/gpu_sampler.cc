#include "harness/gpu_sampler.h"

#include <algorithm>

#include "support/clock.h"
#include "support/numbers.h"

namespace tuneyard {
namespace {

/// Well within a driver's queue, so that no launch blocks.
constexpr int64_t kMostQueued = 128;
/// Each has a flush or a restore before it, and these are enough to hide the events' own cost.
constexpr int64_t kMostPreparedCalls = 8;
constexpr int64_t kUsualCyclesPerLaunch = 20'000;
/// About half a second. Where launches block, as under a debugger, no delay is long enough.
constexpr int64_t kLongestDelay = int64_t{1} << 30;
constexpr int64_t kFlushSector = 32;

}  // namespace

GpuSampler::GpuSampler(GpuInstruments& instruments)
    : instruments_(instruments),
      context_(instruments.context()),
      start_(context_.make_event()),
      end_(context_.make_event()),
      cycles_per_launch_(kUsualCyclesPerLaunch) {}

double GpuSampler::time_once(const std::function<void()>& call) {
  context_.record(start_);
  call();
  context_.record(end_);
  context_.synchronize();
  return context_.seconds_between(start_, end_);
}

void GpuSampler::flush() {
  const int64_t bytes = instruments_.gpu().target.flush_bytes();
  if (!filler_) {
    filler_ = context_.allocate(bytes);
    context_.fill(filler_.get(), 0x5A, bytes);
  }
  instruments_.launch("flush", bytes / kFlushSector, filler_.get(), bytes / kFlushSector);
}

// In a graph, a kernel follows another with no launch between them.
GpuSampler::Batch GpuSampler::batch_of(const std::function<void()>& step, int64_t repeats,
                                       const GpuTimedCall& timed) {
  const auto enqueue = [step, repeats] {
    for (int64_t i = 0; i < repeats; ++i) step();
  };
  if (repeats == 1 || !timed.can_be_captured || !context_.has_graphs())
    return {enqueue, repeats * timed.launches};
  const gpu::Handle graph = context_.capture(enqueue);
  return {[this, graph] { context_.replay(graph); }, ceil_div(repeats * timed.launches, 8)};
}

// The work queues up behind a kernel that only waits, and then runs with no gaps but the device's
// own. If that has ended before all is queued, the next one waits longer.
std::optional<double> GpuSampler::time_queued(const Batch& batch) {
  for (;; cycles_per_launch_ *= 2) {
    const int64_t cycles = cycles_per_launch_ * (batch.launches + 8);
    instruments_.launch("delay", 1, std::min(cycles, kLongestDelay));
    context_.record(start_);
    batch.enqueue();
    context_.record(end_);
    const bool has_started = context_.has_happened(start_);
    context_.synchronize();
    if (!has_started) break;
    if (cycles < kLongestDelay) continue;
    cycles_per_launch_ = kUsualCyclesPerLaunch;
    return std::nullopt;
  }
  // One late launch should not slow all later samples.
  cycles_per_launch_ =
      std::max(kUsualCyclesPerLaunch, cycles_per_launch_ - cycles_per_launch_ / 16);
  return context_.seconds_between(start_, end_);
}

std::optional<Measurement> GpuSampler::take_samples(const GpuTimedCall& timed,
                                                    const SamplingPlan& plan, Timing timing) {
  const bool needs_preparing = timed.restore || timing == Timing::Cold;
  const auto prepare = [&] {
    if (timed.restore) timed.restore();
    if (timing == Timing::Cold) flush();
  };
  const auto step = [&] {
    prepare();
    timed.call();
  };
  // Allocating may wait for the device.
  if (timing == Timing::Cold && !filler_) flush();
  const std::optional<double> once = time_queued(batch_of(step, 1, timed));
  if (!once) return std::nullopt;
  const int64_t repeats = std::clamp<int64_t>(
      static_cast<int64_t>(2 * kSampleSeconds / std::max(*once, 1e-6)), 1,
      needs_preparing ? kMostPreparedCalls : std::max<int64_t>(kMostQueued / timed.launches, 1));
  const Batch calls = batch_of(step, repeats, timed);
  const Batch preparations = needs_preparing ? batch_of(prepare, repeats, timed) : Batch();

  // Every rival starts equally warm, whichever it follows. This also uploads the graphs.
  for (int64_t made = 1; made < kWarmingCalls && real(made) * *once < kWarmingSeconds;
       made += repeats)
    calls.enqueue();
  if (needs_preparing && repeats > 1) preparations.enqueue();

  std::vector<double> samples;
  std::vector<double> rough;
  const gpu::Monitor& monitor = *instruments_.gpu().monitor;
  const double deadline = monotonic_seconds() + plan.seconds;
  bool is_throttled = monitor.is_throttled();
  for (int attempt = 0; plan.goes_on(samples.size(), attempt, deadline); ++attempt) {
    const std::optional<double> aside = needs_preparing ? time_queued(preparations) : 0;
    const std::optional<double> seconds = time_queued(calls);  // Last, so that its outputs stay.
    if (!seconds || !aside) return std::nullopt;
    const bool was_throttled = std::exchange(is_throttled, monitor.is_throttled());
    if (*seconds > *aside)
      (was_throttled || is_throttled ? rough : samples)
          .push_back((*seconds - *aside) / real(repeats));
  }
  return best_samples(std::move(samples), std::move(rough));
}

}  // namespace tuneyard
