// A fiber is started with setcontext, and after that switched with _longjmp, which makes no system
// call. The fortified _longjmp refuses to go from one stack to another.
#undef _FORTIFY_SOURCE
#include "tests/emulator/core/grid.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <csetjmp>
#include <cstring>
#include <numeric>
#include <vector>

#include "support/error.h"
#include "support/numbers.h"
#include "support/random.h"
#include "tests/emulator/core/device_calls.h"
#include "tests/emulator/core/race_detector.h"

namespace tuneyard::emulator {
namespace {

constexpr size_t kStackBytes = size_t{1} << 20;
constexpr size_t kMostThreads = 1024;
constexpr int64_t kCyclesPerReading = 10'000;

/// For all launches. Pages that are never touched cost nothing.
char* stacks() {
  static void* const all = mmap(nullptr, kMostThreads * kStackBytes, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return static_cast<char*>(all);
}

struct AsyncCopy {
  char* to;
  const void* from;
  int bytes;
  int read;
  int64_t group;
};

struct Fiber {
  enum class State { Ready, AtBarrier, AtWarpOperation, Done };

  std::jmp_buf place{};
  bool has_started = false;
  State state = State::Ready;
  WarpOperation operation = nullptr;
  int variant = 0;  // Or the line of the barrier.
  void* operands = nullptr;
  std::vector<AsyncCopy> copies;  // Under way.
  int64_t groups = 0;             // That it has committed.

  bool waits_with(const Fiber& other) const {
    return state == other.state && operation == other.operation && variant == other.variant;
  }
};

class Grid;
Grid* running = nullptr;

class Grid {
 public:
  Grid(const Launch& launch, const DeviceMemory& memory)
      : launch_(launch),
        memory_(memory),
        random_(launch.seed),
        fibers_(launch.block.count()),
        shared_(ceil_div(launch.shared_bytes, sizeof(Vector)) + 1),
        races_(launch.shared_bytes + launch.statics.size()) {}

  Outcome run() {
    getcontext(&start_);
    order(launch_.grid.count(), blocks_);
    if (_setjmp(escape_) != 0) return outcome_;
    for (const int block : blocks_) run_block(block);
    return outcome_;
  }

  void wait(Fiber::State state, WarpOperation operation, int variant, void* operands) {
    Fiber& fiber = fibers_[thread_];
    fiber.state = state;
    fiber.operation = operation;
    fiber.variant = variant;
    fiber.operands = operands;
    if (_setjmp(fiber.place) == 0) _longjmp(scheduler_, 1);
  }

  [[noreturn]] void fail(Status status, const std::string& detail) {
    outcome_.fault = {status, fmt::format("thread {} of block {}: {}", thread_, block_, detail)};
    _longjmp(escape_, 1);
  }

  EmulatedPlace place(EmulatedWhich which) const {
    const auto [x, y, z] =
        which == kEmulatedThread || which == kEmulatedBlockSize ? launch_.block : launch_.grid;
    if (which >= kEmulatedBlockSize) return {x, y, z};
    const auto number = static_cast<unsigned>(which == kEmulatedThread ? thread_ : block_);
    return {number % x, number / x % y, number / x / y};
  }

  char* shared() { return shared_[0].bytes; }
  int64_t read_clock() { return (outcome_.cycles += kCyclesPerReading) & 0xfffff; }

  /// Its place in the dynamic shared memory, or in the static one, which comes after that.
  std::optional<size_t> shared_offset(const void* address, size_t bytes) {
    size_t before = 0;
    for (const std::span<char> part :
         {std::span(shared(), launch_.shared_bytes), launch_.statics}) {
      const auto offset = static_cast<size_t>(static_cast<const char*>(address) - part.data());
      if (offset < part.size() && offset + bytes <= part.size()) return before + offset;
      before += part.size();
    }
    return std::nullopt;
  }

  enum class Use { Read, Write, Atomic, WarpRead };

  void check(const void* address, size_t bytes, Use use) {
    const auto* first = static_cast<const char*>(address);
    if (static_cast<size_t>(first - stacks()) < kMostThreads * kStackBytes) return;
    if (const auto offset = shared_offset(address, bytes)) {
      const auto thread =
          static_cast<int16_t>(use == Use::WarpRead ? RaceDetector::kSeveral : thread_);
      if (const auto race = races_.use(*offset, bytes, thread, use == Use::Write))
        fail(Status::LaunchFailed, *race);
    } else if (use == Use::WarpRead || !memory_.holds(address, bytes)) {
      if (use == Use::Read && is_kernels_own(address)) return;
      fail(Status::IllegalAddress, fmt::format("a {} of {} bytes outside the memory that it has",
                                               use == Use::Write ? "write" : "read", bytes));
    }
    if (reinterpret_cast<uintptr_t>(address) % bytes != 0)
      fail(Status::MisalignedAddress,
           fmt::format("an access of {} bytes that is not aligned", bytes));
  }

  /// Its target counts as written both now and when it is awaited, and holds no data between.
  void start_copy(char* to, const void* from, int bytes, int read) {
    if (!shared_offset(to, bytes) || shared_offset(from, bytes))
      fail(Status::IllegalAddress, "an asynchronous copy that is not from global to shared memory");
    check(to, bytes, Use::Write);
    check(from, bytes, Use::Read);
    std::memset(to, 0xFF, bytes);
    fibers_[thread_].copies.push_back({to, from, bytes, read, fibers_[thread_].groups});
  }

  void commit_copies() { ++fibers_[thread_].groups; }

  void await_copies(int pending) {
    Fiber& fiber = fibers_[thread_];
    std::erase_if(fiber.copies, [&](const AsyncCopy& copy) {
      if (copy.group >= fiber.groups - pending) return false;
      check(copy.to, copy.bytes, Use::Write);
      std::memset(copy.to, 0, copy.bytes);
      std::memcpy(copy.to, copy.from, copy.read);
      return true;
    });
  }

 private:
  struct alignas(16) Vector {
    char bytes[16];
  };

  static void serve_blocks() {
    for (;;) {
      running->launch_.entry(running->launch_.arguments);
      if (!running->fibers_[running->thread_].copies.empty())
        running->fail(Status::LaunchFailed, "it ends with a copy under way");
      running->wait(Fiber::State::Done, nullptr, 0, nullptr);
    }
  }

  /// The host's compiler keeps some constants in the module.
  bool is_kernels_own(const void* address) const {
    Dl_info place{};
    Dl_info kernel{};
    return dladdr(address, &place) != 0 &&
           dladdr(reinterpret_cast<void*>(launch_.entry), &kernel) != 0 &&
           place.dli_fbase == kernel.dli_fbase;
  }

  /// Up, down or shuffled.
  void order(int64_t count, std::vector<int>& numbers) {
    numbers.resize(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    const size_t way = random_.below(3);
    if (way == 1) std::ranges::reverse(numbers);
    for (size_t i = 1; way == 2 && i < numbers.size(); ++i)
      std::swap(numbers[i], numbers[random_.below(i + 1)]);
  }

  void resume(int thread) {
    thread_ = thread;
    if (_setjmp(scheduler_) != 0) return;
    if (std::exchange(fibers_[thread_].has_started, true)) _longjmp(fibers_[thread_].place, 1);
    start_.uc_stack = {stacks() + thread_ * kStackBytes, 0, kStackBytes};
    makecontext(&start_, serve_blocks, 0);
    setcontext(&start_);
  }

  void run_block(int block) {
    block_ = block;
    std::memset(shared(), 0xFF, launch_.shared_bytes);
    std::ranges::fill(launch_.statics, '\xFF');
    do {
      races_.pass_barrier();
      order(ceil_div(count_of(fibers_), launch_.warp), warps_);
      for (const int warp : warps_) run_warp(warp * launch_.warp);
      if (!all_wait_together(fibers_))
        fail(Status::LaunchFailed, "the block's threads do not all reach the same barrier");
    } while (fibers_[0].state != Fiber::State::Done);
  }

  void run_warp(int first) {
    const std::span<Fiber> lanes =
        std::span(fibers_).subspan(first, std::min(launch_.warp, count_of(fibers_) - first));
    order(std::ssize(lanes), lanes_);
    for (;;) {
      for (const int lane : lanes_) resume(first + lane);
      if (std::ranges::count(lanes, Fiber::State::AtWarpOperation, &Fiber::state) == 0) return;
      if (std::ssize(lanes) != launch_.warp || !all_wait_together(lanes))
        fail(Status::LaunchFailed, "only some threads of a warp take part in its operation");
      operands_.resize(lanes.size());
      std::ranges::transform(lanes, operands_.begin(), &Fiber::operands);
      lanes[0].operation(operands_, lanes[0].variant);
    }
  }

  static bool all_wait_together(std::span<const Fiber> fibers) {
    return std::ranges::all_of(fibers,
                               [&](const Fiber& each) { return each.waits_with(fibers[0]); });
  }

  const Launch& launch_;
  const DeviceMemory& memory_;
  Random random_;
  std::vector<Fiber> fibers_;
  std::vector<Vector> shared_;
  RaceDetector races_;
  ucontext_t start_{};
  std::jmp_buf scheduler_{};
  std::jmp_buf escape_{};
  std::vector<int> blocks_;
  std::vector<int> warps_;
  std::vector<int> lanes_;
  std::vector<void*> operands_;
  int block_ = 0;
  int thread_ = 0;
  Outcome outcome_;
};

}  // namespace

Outcome run_grid(const Launch& launch, const DeviceMemory& memory) {
  const DeviceMemory::Access access(memory);
  Grid grid(launch, memory);
  running = &grid;
  return grid.run();
}

void raise_fault(Status status, const std::string& detail) { running->fail(status, detail); }

void meet_warp(WarpOperation operation, int variant, void* mine) {
  running->wait(Fiber::State::AtWarpOperation, operation, variant, mine);
}

const void* read_shared_as_warp(uint64_t offset, size_t bytes) {
  running->check(running->shared() + offset, bytes, Grid::Use::WarpRead);
  return running->shared() + offset;
}

}  // namespace tuneyard::emulator

using tuneyard::emulator::Fiber;
using tuneyard::emulator::Grid;
using tuneyard::emulator::running;

extern "C" {

EmulatedPlace emulated_place(EmulatedWhich which) { return running->place(which); }
void* emulated_shared_memory() { return running->shared(); }
void emulated_barrier(int line) { running->wait(Fiber::State::AtBarrier, nullptr, line, nullptr); }
void emulated_commit_copies() { running->commit_copies(); }
void emulated_await_copies(int pending) { running->await_copies(pending); }
void emulated_copy_async(unsigned shared_offset, const void* from, int bytes, int read) {
  running->start_copy(running->shared() + shared_offset, from, bytes, read);
}
long long emulated_clock() { return running->read_clock(); }
void emulated_atomic_access(void* address, int bytes) {
  running->check(address, bytes, Grid::Use::Atomic);
}

void emulated_read_only_access(const void* address, int bytes) {
  if (running->shared_offset(address, bytes))
    running->fail(tuneyard::emulator::Status::IllegalAddress,
                  "a read-only load from shared memory");
}

// Kernels are built with -fsanitize=thread and without its library, so that each of their loads and
// stores comes here first.
// NOLINTBEGIN(bugprone-reserved-identifier)
#define WATCH(bytes)                                                                          \
  void __tsan_read##bytes(void* address) { running->check(address, bytes, Grid::Use::Read); } \
  void __tsan_write##bytes(void* address) { running->check(address, bytes, Grid::Use::Write); }
WATCH(1)
WATCH(2)
WATCH(4)
WATCH(8)
WATCH(16)
void __tsan_read_range(void* address, size_t bytes) {
  running->check(address, bytes, Grid::Use::Read);
}
void __tsan_write_range(void* address, size_t bytes) {
  running->check(address, bytes, Grid::Use::Write);
}
void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
// NOLINTEND(bugprone-reserved-identifier)
}
