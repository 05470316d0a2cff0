#include "coordinator/background.h"

#include <gtest/gtest.h>

#include <atomic>

#include "tests/helpers/project.h"

namespace tuneyard::test {
namespace {

TEST(BackgroundThreads, OneOwnerCannotTakeThemAllAndItShowsWhenSeveralHave) {
  std::atomic<bool> is_stuck = true;
  std::atomic<int> ended = 0;
  BackgroundThreads threads;
  const auto run = [&](const char* owner, bool sticks) {
    const auto work = [&, sticks] {
      if (sticks) is_stuck.wait(true);
      ++ended;
    };
    threads.run(owner, work, [](const std::exception_ptr& /*error*/) {});
  };
  for (int i = 0; i < 20; ++i) run("hog", true);
  run("ann", false);
  EXPECT_TRUE(comes_true([&] { return ended == 1 && threads.seconds_without_progress() == 0; }));
  run("another hog", true);
  EXPECT_TRUE(comes_true([&] { return threads.seconds_without_progress() > 0; }));
  is_stuck = false;
  is_stuck.notify_all();
  EXPECT_TRUE(comes_true([&] { return ended == 22 && threads.seconds_without_progress() == 0; }));
}

}  // namespace
}  // namespace tuneyard::test
