#include "runtime/api/background.h"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "support/fork.h"
#include "support/log.h"
#include "support/processors.h"

namespace tuneyard::tc {
namespace {

constexpr double kFirstPauseSeconds = 0.5;
constexpr double kLongestPauseSeconds = 30;
constexpr double kPauseGrowth = 1.2;

struct Threads {
  std::mutex mutex;
  std::condition_variable changed;
  int running = 0;
  bool is_ending = false;
};

void end_all() {
  auto& threads = of_this_process<Threads>();
  std::unique_lock lock(threads.mutex);
  threads.is_ending = true;
  threads.changed.notify_all();
  threads.changed.wait(lock, [&] { return threads.running == 0; });
}

void persist(Threads& threads, const std::function<bool()>& attempt) {
  for (double pause = kFirstPauseSeconds; !attempt();) {
    std::unique_lock lock(threads.mutex);
    if (threads.changed.wait_for(lock, std::chrono::duration<double>(pause),
                                 [&] { return threads.is_ending; }))
      return;
    pause = std::min(pause * kPauseGrowth, kLongestPauseSeconds);
  }
}

}  // namespace

void keep_trying(std::function<bool()> attempt) {
  // Each time, so that it comes before the end of every static that has been made until now.
  std::atexit(end_all);
  auto& threads = of_this_process<Threads>();
  const std::lock_guard lock(threads.mutex);
  std::thread([&threads, attempt = std::move(attempt), unpinning = Unpinning()]() mutable {
    unpinning.apply();
    try {
      persist(threads, std::exchange(attempt, {}));
    } catch (const std::exception& error) {
      log(LogLevel::Warning, "tuning in the background has failed: {}", error.what());
    }
    const std::lock_guard ending(threads.mutex);
    --threads.running;
    threads.changed.notify_all();
  }).detach();
  ++threads.running;
}

}  // namespace tuneyard::tc
