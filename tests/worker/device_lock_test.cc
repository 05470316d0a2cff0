#include "worker/device_lock.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

#include "support/clock.h"

namespace tuneyard {
namespace {

TEST(MeasuringWorkers, NeverMeasureBesideAnotherWorkersCompileOrMeasurement) {
  std::atomic<int> compiling = 0;
  std::atomic<int> measuring = 0;
  std::atomic<int> clashes = 0;
  const auto work = [&] {
    for (int turn = 0; turn < 30; ++turn) {
      const bool measures = turn % 2 == 1;
      const DeviceLock lock(measures ? FileLock::Mode::Exclusive : FileLock::Mode::Shared, {});
      std::atomic<int>& mine = measures ? measuring : compiling;
      ++mine;
      sleep_seconds(0.002);
      if (measures ? measuring + compiling > 1 : measuring > 0) ++clashes;
      --mine;
    }
  };
  std::vector<std::jthread> workers(3);
  for (std::jthread& worker : workers) worker = std::jthread(work);
  workers.clear();
  EXPECT_EQ(clashes, 0);
}

}  // namespace
}  // namespace tuneyard
