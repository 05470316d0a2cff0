#include "harness/sampler.h"

#include <gtest/gtest.h>

#include "support/clock.h"

namespace tuneyard {
namespace {

/// With no samples asked for, every call is one that warms.
int64_t warming_calls(double seconds_a_call, CacheFlusher* flusher = nullptr) {
  int64_t calls = 0;
  const auto call = [&] {
    ++calls;
    sleep_seconds(seconds_a_call);
  };
  cpu::ThreadPool pool;
  take_samples({.call = call}, pool, {.count = 0}, flusher);
  return calls;
}

TEST(Sampler, GoesOnWarmingAfterACallThatIsLongEnoughForASample) {
  const double start = monotonic_seconds();
  const int64_t calls = warming_calls(kSampleSeconds);
  EXPECT_TRUE(calls >= kWarmingCalls || monotonic_seconds() - start >= kWarmingSeconds) << calls;
}

TEST(Sampler, WarmsASlowKernelWithOneCall) { EXPECT_EQ(warming_calls(kWarmingSeconds), 1); }

TEST(Sampler, DoesNotWarmForColdTiming) {
  CacheFlusher flusher;
  EXPECT_EQ(warming_calls(0, &flusher), 0);
}

}  // namespace
}  // namespace tuneyard
