#include "kernels/cpu/thread_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "support/clock.h"
#include "support/random.h"

namespace tuneyard::cpu {
namespace {

struct Tally {
  int threads;
  std::vector<int> runs;
  std::array<std::atomic<int>, 8> busy{};
  std::atomic<bool> clashed = false;
};

void count(void* frame, long task, int thread) {
  Tally& tally = *static_cast<Tally*>(frame);
  if (thread >= tally.threads || ++tally.busy.at(thread) != 1) tally.clashed = true;
  ++tally.runs[task];
  --tally.busy.at(thread);
}

TEST(ThreadPool, RunsEachTaskOnceWhateverTheCountsAndPauses) {
  ThreadPool pool;
  Random random(1);
  for (int call = 0; call < 20'000; ++call) {
    Tally tally{1 + static_cast<int>(random.below(5)), std::vector<int>(1 + random.below(12))};
    if (call % 500 == 0) sleep_seconds(0.002);
    ThreadPool::parallel_for(&pool, tally.threads, std::ssize(tally.runs), count, &tally);
    ASSERT_EQ(std::ranges::count(tally.runs, 1), std::ssize(tally.runs));
    ASSERT_FALSE(tally.clashed);
  }
}

}  // namespace
}  // namespace tuneyard::cpu
