#include "harness/roofline.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <span>

#include "kernels/cpu/host.h"
#include "kernels/cpu/least_work.h"
#include "support/numbers.h"

namespace tuneyard {
namespace {

// A probe lasts some hundred microseconds, which dwarfs handing its tasks to many threads. Faster
// cores take more of the tasks that compute.
constexpr int kSteps = 8000;
constexpr int kTasksOfThread = 16;
constexpr int64_t kBytesOfThread = int64_t{32} << 20;
constexpr int64_t kMostPasses = 1024;
constexpr int kStreams = 8;
/// Anything shorter is mostly the cost of calls, or with cold caches that of waking the threads.
constexpr double kShortestWarm = 2e-6;
constexpr double kShortestCold = 200e-6;

/// The loops, for vectors of that many bytes. Their sums are enough to hide each other's latency.
template <int kBytes, int kSums>
struct Loops {
  using Vector [[gnu::vector_size(kBytes)]] = float;
  using Bits [[gnu::vector_size(kBytes)]] = int32_t;
  static constexpr int64_t kMultiplyAdds = int64_t{kSteps} * kSums * (kBytes / 4);

  [[gnu::always_inline]] static void multiply_and_add() {
    volatile Vector unknown{};
    const Vector factor = unknown;
    Vector sums[kSums];  // NOLINT(modernize-avoid-c-arrays): a template would drop the attribute.
#pragma GCC unroll 32
    for (Vector& sum : sums) sum = unknown;
    for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 32
      for (Vector& sum : sums) sum += sum * factor;
    }
#pragma GCC unroll 32
    for (const Vector& sum : sums) unknown = sum;
  }

  /// From `kStreams` places at a time, which some prefetchers serve faster, or else in order.
  [[gnu::always_inline]] static void read(std::span<const std::byte> memory, bool has_streams) {
    const int64_t length = std::ssize(memory) / kBytes / kStreams;
    // Streams that are a multiple of a page apart would share their cache sets.
    const int64_t gap = has_streams ? length - length % 128 - 18 : 0;
    const int64_t count = gap > 0 ? gap : length;
    const int64_t apart = (gap > 0 ? gap : 1) * kBytes;
    const int64_t step = (gap > 0 ? 1 : kStreams) * int64_t{kBytes};
    Bits all{};
    for (int64_t at = 0; at < count; ++at) {
      Bits some{};
#pragma GCC unroll 8
      for (int stream = 0; stream < kStreams; ++stream) {
        Bits one;
        std::memcpy(&one, memory.data() + at * step + stream * apart, kBytes);
        some |= one;
      }
      all |= some;
    }
    [[maybe_unused]] const volatile Bits kept = all;
  }
};

struct Probes {
  int64_t multiply_adds;
  void (*multiply_and_add)();
  void (*read)(std::span<const std::byte> memory, bool has_streams);
};

// A function's instruction set cannot be a template's argument.
#define TUNEYARD_PROBES(bytes, sums, ...)                                  \
  Probes {                                                                 \
    Loops<bytes, sums>::kMultiplyAdds,                                     \
        []() __VA_ARGS__ { Loops<bytes, sums>::multiply_and_add(); },      \
        [](std::span<const std::byte> memory, bool has_streams)            \
            __VA_ARGS__ { Loops<bytes, sums>::read(memory, has_streams); } \
  }

Probes probes_for([[maybe_unused]] const cpu::Isa& isa) {
#if defined(__x86_64__)
  if (isa.vector_bits == 512) return TUNEYARD_PROBES(64, 24, __attribute__((target("avx512f"))));
  if (isa.vector_bits == 256) return TUNEYARD_PROBES(32, 14, __attribute__((target("avx2,fma"))));
  return TUNEYARD_PROBES(16, 14);
#else
  return TUNEYARD_PROBES(16, 24);
#endif
}

/// Of a call that runs `task` for each number below `tasks`; nothing if it was disturbed.
template <typename Task>
std::optional<double> seconds_on_all(Task task, int tasks, int threads, cpu::ThreadPool& pool,
                                     const SamplingPlan& plan, CacheFlusher* flusher) {
  const auto run = [](void* frame, long number, int /*thread*/) {
    (*static_cast<Task*>(frame))(number);
  };
  const auto call = [&] { cpu::ThreadPool::parallel_for(&pool, threads, tasks, run, &task); };
  const Measurement timed = take_samples({.call = call, .threads = threads}, pool, plan, flusher);
  if (timed.is_rough || timed.samples.empty()) return std::nullopt;
  return std::ranges::min(timed.samples);
}

}  // namespace

Measurement time_roofline(const Fixture& fixture, cpu::ThreadPool& pool, const SamplingPlan& plan,
                          CacheFlusher* flusher) {
  static const cpu::Target target = cpu::Target::of(cpu::host_hardware());
  const Probes probes = probes_for(target.isa);
  const int threads = target.threads;

  const cpu::LeastWork work = cpu::least_work_of(fixture.kernel(), target.isa);
  std::vector<std::span<const std::byte>> memory(work.bytes.size());
  for (int id = 0; id < count_of(memory); ++id)
    memory[id] = std::span(fixture.tensor(id).data(), work.bytes[id]);
  const int64_t bytes = std::reduce(work.bytes.begin(), work.bytes.end());
  const int64_t passes =
      flusher != nullptr ? 1 : std::min(ceil_div(threads * kBytesOfThread, bytes + 1), kMostPasses);
  const auto reading = [&](bool has_streams) {
    const auto read_share = [&](int64_t thread) {
      for (int64_t pass = 0; pass < passes; ++pass) {
        for (const auto& each : memory) {
          const int64_t share = std::ssize(each) / threads / kCacheLine * kCacheLine;
          probes.read(each.subspan(thread * share, share), has_streams);
        }
      }
    };
    return seconds_on_all(read_share, threads, threads, pool, plan, flusher);
  };
  const int tasks = threads * kTasksOfThread;
  const auto computing = seconds_on_all([&](int64_t /*task*/) { probes.multiply_and_add(); }, tasks,
                                        threads, pool, plan, nullptr);
  const auto in_order = reading(false);
  const auto in_streams = reading(true);
  if (!computing || !in_order || !in_streams) return {};
  const double seconds =
      std::max(*computing * work.multiply_adds / real(tasks * probes.multiply_adds),
               std::min(*in_order, *in_streams) / real(passes));
  if (seconds < (flusher != nullptr ? kShortestCold : kShortestWarm)) return {};
  return {.samples = {seconds}};
}

}  // namespace tuneyard
