#include "kernels/cpu/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <ctime>

#include "support/clock.h"
#include "support/numbers.h"
#include "support/processors.h"

namespace tuneyard::cpu {
namespace {

constexpr double kSpinSeconds = 200e-6;
/// As long as OpenMP would have kept them awake.
constexpr double kGuestSpinSeconds = 3e-3;
constexpr int kSpinsPerLook = 64;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

double seconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : has_guests_(true) { grow(threads); }

ThreadPool::~ThreadPool() {
  if (!closing_) dismiss();
  for (Lane& lane : storage_) {
    if (lane.thread.joinable()) lane.thread.join();
  }
}

void ThreadPool::dismiss() {
  closing_ = true;
  wake(count_of(storage_));
}

void ThreadPool::grow(int threads) {
  for (int thread = count_of(storage_); thread < threads; ++thread) {
    Lane& lane = storage_.emplace_back();
    lanes_.at(thread) = &lane;
    if (thread == 0 || has_guests_) continue;
    lane.thread = std::thread([this, thread, unpinning = Unpinning()] {
      unpinning.apply();
      help(thread);
    });
  }
}

void ThreadPool::wake(int threads) {
  for (int thread = 1; thread < threads; ++thread) {
    ++lanes_[thread]->calls;
    if (lanes_[thread]->asleep) lanes_[thread]->calls.notify_one();
  }
}

void ThreadPool::parallel_for(void* pool, int threads, long tasks, TaskFunction* run, void* frame) {
  ThreadPool& self = *static_cast<ThreadPool*>(pool);
  self.grow(threads);
  self.run_ = run;
  self.frame_ = frame;
  self.threads_ = threads;
  self.unfinished_ = tasks;
  const auto start = [&](int thread) { return static_cast<uint64_t>(tasks * thread / threads); };
  for (int thread = 0; thread < threads; ++thread) {
    self.lanes_[thread]->stretch.store(start(thread + 1) << 32 | start(thread),
                                       std::memory_order_release);
  }
  self.wake(threads);
  self.work(0);
  for (int spins = 1; self.unfinished_.load(std::memory_order_acquire) != 0; ++spins) {
    relax();
    if (spins % (16 * kSpinsPerLook) == 0) std::this_thread::yield();
  }
}

void ThreadPool::work(int thread) {
  // Holding a share of `unfinished_` keeps this call open, so that a helper that comes late cannot
  // stray into a later call that has no room for its number.
  long open = unfinished_.load();
  do {
    if (open == 0) return;
  } while (!unfinished_.compare_exchange_weak(open, open + 1));
  long done = 1;
  const int threads = threads_;
  for (int turn = 0; turn < threads && thread < threads; ++turn) {
    std::atomic<uint64_t>& stretch = lanes_[(thread + turn) % threads]->stretch;
    uint64_t seen = stretch.load(std::memory_order_acquire);
    while (static_cast<uint32_t>(seen) < (seen >> 32)) {
      if (!stretch.compare_exchange_weak(seen, seen + 1, std::memory_order_acquire)) continue;
      run_(frame_, static_cast<uint32_t>(seen++), thread);
      ++done;
    }
  }
  unfinished_.fetch_sub(done, std::memory_order_release);
}

void ThreadPool::help(int thread) {
  Lane& lane = *lanes_[thread];
  uint32_t served = 0;
  while (!closing_) {
    const double idle_since = monotonic_seconds();
    for (uint32_t spins = 1; lane.calls == served; ++spins) {
      relax();
      if (spins % kSpinsPerLook != 0 || thread < awake_) continue;
      const double idle = monotonic_seconds() - idle_since;
      if (idle < kSpinSeconds) continue;
      if (has_guests_ && idle < kGuestSpinSeconds) {
        std::this_thread::yield();
        continue;
      }
      lane.asleep = true;
      lane.calls.wait(served);
      lane.asleep = false;
    }
    served = lane.calls;
    work(thread);
  }
}

void ThreadPool::keep_awake(int threads) {
  grow(threads);
  awake_ = threads;
  wake(threads);
}

double ThreadPool::processor_seconds(int threads) {
  double seconds = seconds_on(CLOCK_THREAD_CPUTIME_ID);
  for (int thread = 1; thread < std::min(threads, count_of(storage_)); ++thread) {
    clockid_t clock{};
    if (pthread_getcpuclockid(lanes_[thread]->thread.native_handle(), &clock) == 0)
      seconds += seconds_on(clock);
  }
  return seconds;
}

}  // namespace tuneyard::cpu
