// Times a CPU kernel, inside the sandbox.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "harness/guarded_memory.h"
#include "kernels/cpu/thread_pool.h"
#include "tunable/builder.h"

namespace tuneyard {

/// Reads through more memory than the last-level caches hold, on every thread.
class CacheFlusher {
 public:
  CacheFlusher();
  static int64_t bytes();
  void flush(cpu::ThreadPool& pool, int threads);

 private:
  GuardedMemory memory_;
};

/// Long enough to dwarf the clock, and short enough to fit between other processes' turns.
inline constexpr double kSampleSeconds = 300e-6;

/// After a rival's turn the caches take several calls to settle, so without these a candidate's
/// time depends on which one it follows. Warming ends with the first of the two to be reached.
inline constexpr int64_t kWarmingCalls = 8;
inline constexpr double kWarmingSeconds = 2e-3;

/// What is to be timed.
struct TimedCall {
  std::function<void()> call;
  /// If set, it comes before each call, and outside the timed span.
  std::function<void()> restore;
  int threads = 1;  ///< Of the pool, on a CPU.
  /// It may wait, for threads of its own or for anything else, so a processor that it does not use
  /// need not have been taken from it.
  bool may_wait = false;
};

/// The `sound` samples if there are any, and else the `rough` ones.
Measurement best_samples(std::vector<double> sound, std::vector<double> rough);

/// Seconds for one call. A sample during which another process had one of its threads is rough: it
/// is the processor time that each thread had. With a `flusher`, each sample is one call after a
/// flush.
Measurement take_samples(const TimedCall& timed, cpu::ThreadPool& pool, const SamplingPlan& plan,
                         CacheFlusher* flusher);

}  // namespace tuneyard
