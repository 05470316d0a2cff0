#include "harness/sampler.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstring>

#include "kernels/cpu/host.h"
#include "support/clock.h"
#include "support/numbers.h"

namespace tuneyard {
namespace {

constexpr int64_t kFlushChunk = int64_t{1} << 20;
/// The share of its threads' time that a sample must have had.
constexpr double kUndisturbed = 0.93;

struct Elapsed {
  double in_calls = 0;
  double in_all = 0;
};

/// The first call has to have been restored for.
Elapsed seconds_for(const TimedCall& timed, int64_t repeats) {
  const double start = monotonic_seconds();
  double aside = 0;
  for (int64_t i = 0; i < repeats; ++i) {
    if (i > 0 && timed.restore) {
      const double pause = monotonic_seconds();
      timed.restore();
      aside += monotonic_seconds() - pause;
    }
    timed.call();
  }
  const double seconds = monotonic_seconds() - start;
  return {seconds - aside, seconds};
}

/// Returns how many calls make a sample.
int64_t warm_up(const TimedCall& timed) {
  const double end = monotonic_seconds() + kWarmingSeconds;
  int64_t repeats = 1;
  for (int64_t calls = 0;;) {
    if (timed.restore) timed.restore();
    calls += repeats;
    if (seconds_for(timed, repeats).in_all < kSampleSeconds) {
      repeats *= 2;
    } else if (calls >= kWarmingCalls || monotonic_seconds() >= end) {
      return repeats;
    }
  }
}

/// How often this thread has given up its processor of its own accord.
int64_t waits() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

}  // namespace

// Virtual machines and some devices report too small a cache, hence the floor.
int64_t CacheFlusher::bytes() {
  return round_up(std::max(2 * cpu::last_level_cache_bytes(), 64 * kFlushChunk), kFlushChunk);
}

// Untouched pages would all be the same page of zeros.
CacheFlusher::CacheFlusher() : memory_(bytes(), GuardedMemory::Fit::Aligned) {
  std::memset(memory_.data(), 1, memory_.size());
}

void CacheFlusher::flush(cpu::ThreadPool& pool, int threads) {
  const auto read_chunk = [](void* data, long chunk, int /*thread*/) {
    const volatile char* start = static_cast<char*>(data) + chunk * kFlushChunk;
    for (int64_t offset = 0; offset < kFlushChunk; offset += kCacheLine)
      static_cast<void>(start[offset]);
  };
  cpu::ThreadPool::parallel_for(&pool, threads, memory_.size() / kFlushChunk, read_chunk,
                                memory_.data());
}

Measurement best_samples(std::vector<double> sound, std::vector<double> rough) {
  if (sound.empty() && !rough.empty()) return {.samples = std::move(rough), .is_rough = true};
  return {.samples = std::move(sound)};
}

Measurement take_samples(const TimedCall& timed, cpu::ThreadPool& pool, const SamplingPlan& plan,
                         CacheFlusher* flusher) {
  const int threads = timed.threads;
  pool.keep_awake(threads);
  const double deadline = monotonic_seconds() + plan.seconds;
  int64_t repeats = flusher == nullptr ? warm_up(timed) : 1;

  std::vector<double> samples;
  std::vector<double> rough;
  for (int attempt = 0; plan.goes_on(samples.size(), attempt, deadline); ++attempt) {
    if (timed.restore) timed.restore();
    if (flusher != nullptr) flusher->flush(pool, threads);
    const int64_t waited = timed.may_wait ? waits() : 0;
    const double before = pool.processor_seconds(threads);
    const auto [seconds, in_all] = seconds_for(timed, repeats);
    const double had = pool.processor_seconds(threads) - before;
    const double share = had / (in_all * threads);
    if (seconds > 0 && (share >= kUndisturbed || (timed.may_wait && waits() > waited))) {
      samples.push_back(seconds / real(repeats));
    } else if (seconds > 0) {
      // A clock of processor time may be too coarse to have moved.
      rough.push_back((share > 0 ? share : 1) * seconds / real(repeats));
    }
    // The calls that set the count may have been slowed by threads that were still waking.
    if (flusher == nullptr && in_all < kSampleSeconds / 2) repeats *= 2;
  }
  pool.keep_awake(0);
  return best_samples(std::move(samples), std::move(rough));
}

}  // namespace tuneyard
