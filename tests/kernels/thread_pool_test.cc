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

TEST(ThreadPool, DoesWithGuestsThatComeLateOrNever) {
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    ThreadPool pool(4);
    const std::jthread prompt([&] { pool.help(1); });
    const std::jthread late([&] {
      sleep_seconds(round % 3 * 1e-4);
      pool.help(3);
    });
    for (int call = 0; call < round % 40; ++call) {
      Tally tally{1 + static_cast<int>(random.below(4)), std::vector<int>(1 + random.below(12))};
      if (call == 20) sleep_seconds(0.004);
      ThreadPool::parallel_for(&pool, tally.threads, std::ssize(tally.runs), count, &tally);
      EXPECT_EQ(std::ranges::count(tally.runs, 1), std::ssize(tally.runs));
      EXPECT_FALSE(tally.clashed);
    }
    pool.dismiss();
  }
}

}  // namespace
}  // namespace tuneyard::cpu
