// Shares the tasks of generated kernels out among threads: its own, or those of its host.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <thread>

#include "kernels/cpu/target.h"

namespace tuneyard::cpu {

using TaskFunction = void(void* frame, long task, int thread);
/// Runs every task once, and returns when all have ended. Tasks that run at the same time get
/// different `thread` numbers, all below `threads`.
using ParallelFor = void(void* pool, int threads, long tasks, TaskFunction* run, void* frame);

/// Each thread has its own stretch of the tasks, so that data stays in the same core's cache from
/// call to call, and takes from the others' when it is done. Helpers spin briefly before they
/// sleep. For one caller at a time.
class ThreadPool {
 public:
  ThreadPool() = default;
  /// For up to that many threads, of which it starts none. Its helpers are guests.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// A `ParallelFor`, whose `pool` is a ThreadPool.
  static void parallel_for(void* pool, int threads, long tasks, TaskFunction* run, void* frame);

  /// A guest's part, until `dismiss`. It may come late or never, since others take its tasks.
  void help(int thread);
  void dismiss();

  /// Until the next call, the helpers of the first `threads` never sleep, so that any time they do
  /// not get was taken by someone else.
  void keep_awake(int threads);
  /// The processor time of the caller and the helpers of the first `threads`, added up.
  double processor_seconds(int threads);

 private:
  struct alignas(64) Lane {
    /// The next task of this thread's stretch in the low half, and its end in the high half.
    std::atomic<uint64_t> stretch = 0;
    std::atomic<uint32_t> calls = 0;
    std::atomic<bool> asleep = false;
    std::thread thread;
  };

  void grow(int threads);
  void wake(int threads);
  void work(int thread);

  bool has_guests_ = false;
  std::deque<Lane> storage_;
  std::array<Lane*, kMaxThreads> lanes_{};  // Unlike the deque, safe to read while it grows.
  // Written before the stretches, and read only after a task was claimed from one.
  TaskFunction* run_ = nullptr;
  void* frame_ = nullptr;
  std::atomic<int> threads_ = 0;
  std::atomic<int> awake_ = 0;
  std::atomic<bool> closing_ = false;
  alignas(64) std::atomic<long> unfinished_ = 0;
};

}  // namespace tuneyard::cpu
