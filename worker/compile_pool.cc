#include "worker/compile_pool.h"

#include <algorithm>
#include <atomic>

#include "support/numbers.h"
#include "worker/device_lock.h"

namespace tuneyard {

std::vector<std::jthread> CompilePool::start(std::vector<std::packaged_task<CachedBinary()>> jobs,
                                             const std::stop_token& stop) {
  struct Queue {
    std::vector<std::packaged_task<CachedBinary()>> jobs;
    std::atomic<size_t> next = 0;
  };
  std::vector<std::jthread> threads(std::min(width_, count_of(jobs)));
  const auto queue = std::make_shared<Queue>();
  queue->jobs = std::move(jobs);
  for (std::jthread& thread : threads) {
    thread = std::jthread([this, queue, stop] {
      for (size_t job = queue->next++; job < queue->jobs.size(); job = queue->next++) {
        free_.acquire();
        {
          const DeviceLock turn(FileLock::Mode::Shared, stop);
          queue->jobs[job]();
        }
        free_.release();
      }
    });
  }
  return threads;
}

}  // namespace tuneyard
