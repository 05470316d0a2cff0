// What the machine can do at best, for the benchmarks to compare with.
#include <omp.h>

#if defined(__AVX512F__)
enum { kBytes = 64 };
#elif defined(__AVX__)
enum { kBytes = 32 };
#else
enum { kBytes = 16 };
#endif
/// Enough independent sums to hide the latency of each, and few enough for the registers.
enum { kSums = 12 };

typedef float Vector __attribute__((vector_size(kBytes), aligned(4)));

static volatile float unknown = 0.5F;
static _Thread_local volatile Vector sink;

int flops_in_a_step(void) { return 2 * kSums * kBytes / 4; }

void multiply_and_add(int steps, int threads) {
#pragma omp parallel num_threads(threads)
  {
    const Vector factor = unknown + (Vector){0};
    Vector sums[kSums];
#pragma GCC unroll 12
    for (int i = 0; i < kSums; ++i) sums[i] = factor + unknown;
    for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 12
      for (int i = 0; i < kSums; ++i) sums[i] = sums[i] * factor + factor;
    }
#pragma GCC unroll 12
    for (int i = 0; i < kSums; ++i) sink = sums[i];
  }
}

/// Each thread reads its share `passes` times, so from whichever cache holds it.
void read_through(const Vector* memory, long bytes, int passes, int threads) {
#pragma omp parallel num_threads(threads)
  {
    const long share = bytes / kBytes / threads;
    const Vector* own = memory + share * omp_get_thread_num();
    Vector sums[8] = {0};
    for (int pass = 0; pass < passes; ++pass) {
      for (long at = 0; at + 8 <= share; at += 8) {
#pragma GCC unroll 8
        for (int i = 0; i < 8; ++i) sums[i] += own[at + i];
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) sink = sums[i];
  }
}

/// The same once, from eight places at a time, which some prefetchers serve faster.
void read_in_streams(const Vector* memory, long bytes, int threads) {
#pragma omp parallel num_threads(threads)
  {
    const long length = bytes / kBytes / threads / 8;
    const Vector* own = memory + 8 * length * omp_get_thread_num();
    // Streams that are a multiple of a page apart would share their cache sets.
    const long spacing = length - length % 128 - 18;
    Vector sums[8] = {0};
    for (long at = 0; at < spacing; ++at) {
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) sums[i] += own[i * spacing + at];
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) sink = sums[i];
  }
}
