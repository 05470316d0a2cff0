#include "support/process.h"

#include <gmock/gmock.h>
#include <pthread.h>

#include <atomic>

#include "support/clock.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace tuneyard {
namespace {

TEST(Process, GetsItsArgumentsAsTextAndReportsHowItEnded) {
  const CommandResult result = run_command(
      {{"sh", "-c", R"(echo "$1 $WORD" >&2; exit 3)", "sh", "$(two words)"}, {"WORD=set"}}, 30);
  EXPECT_EQ(result.output, "$(two words) set\n");
  EXPECT_EQ(result.status.value_or(ExitStatus{}).code, 3);
}

// OpenBLAS's handler joins its threads, which can hang when several of ours start compilers.
TEST(Process, StartsWithoutRunningOtherLibrariesForkHandlers) {
  static std::atomic<int> calls = 0;
  pthread_atfork([] { ++calls; }, nullptr, nullptr);
  run_command({{"true"}}, 30);
  EXPECT_EQ(calls, 0);
}

TEST(Process, ThatIsLateIsKilledWithItsChildren) {
  const CommandResult result = run_command({{"sh", "-c", "sleep 600 & echo $!; wait"}}, 1);
  EXPECT_FALSE(result.status);
  const auto is_running = [&] {
    return try_read_file(fmt::format("/proc/{}/stat", trim(result.output)))
               .value_or(") Z")
               .find(") Z") == std::string::npos;
  };
  for (int i = 0; i < 500 && is_running(); ++i) sleep_seconds(0.01);
  EXPECT_FALSE(is_running());
}

TEST(Process, ThatCannotStartSaysWhy) {
  EXPECT_THAT([] { Process({{"no-such-program"}}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("No such file")));
}

}  // namespace
}  // namespace tuneyard
