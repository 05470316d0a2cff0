#include "harness/gpu_instruments.h"

#include <algorithm>

#include "harness/trial_tensor.h"
#include "kernels/gpu/module.h"

namespace tuneyard {
namespace {

// A search leaves its finds in a few slots, each of which keeps the greatest of some threads' keys.
// A key is a rank in its upper 24 bits, which is never 0, above the number of an element.
constexpr const char* kInstruments = R"(typedef long long i64;
typedef unsigned long long u64;
#define HELPER static __device__ __forceinline__
#define FOR_EACH(i, count) \
  for (i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x, step = (i64)gridDim.x * blockDim.x; i < count; i += step)

HELPER u64 mix(u64 bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ull;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebull;
  return bits ^ (bits >> 31);
}
HELPER u64 draw(u64 seed, i64 i) { return mix(seed + (u64)i * 0x9e3779b97f4a7c15ull); }
HELPER u64 get(const void* data, i64 size, i64 i) {
  if (size == 2) return ((const unsigned short*)data)[i];
  if (size == 4) return ((const unsigned*)data)[i];
  return size == 8 ? ((const u64*)data)[i] : ((const unsigned char*)data)[i];
}
HELPER void put(void* data, i64 size, i64 i, u64 bits) {
  if (size == 1) ((unsigned char*)data)[i] = (unsigned char)bits;
  if (size == 2) ((unsigned short*)data)[i] = (unsigned short)bits;
  if (size == 4) ((unsigned*)data)[i] = (unsigned)bits;
  if (size == 8) ((u64*)data)[i] = bits;
}
HELPER double magnitude(double x) { return x < 0 ? -x : x; }
HELPER bool is_finite(double x) { return magnitude(x) <= 1.7976931348623157e308; }
HELPER double value_of(u64 bits, i64 type, i64 size) {
  if (type == FLOAT64) return __longlong_as_double((i64)bits);
  if (type == FLOAT32) return __uint_as_float((unsigned)bits);
  if (type == BFLOAT16) return __uint_as_float((unsigned)bits << 16);
  if (type == FLOAT16) {
    const unsigned rest = (unsigned)bits & 0x7fff;
    const double x = rest < 0x400 ? rest * 5.9604644775390625e-8
                                  : __uint_as_float((rest << 13) + (rest < 0x7c00 ? 0x38000000 : 0x70000000));
    return bits >> 15 ? -x : x;
  }
  const int unused = 64 - 8 * (int)size;
  return type >= INT8 && type <= INT64 ? (double)((i64)(bits << unused) >> unused) : (double)bits;
}
// Any near value will do, so 16-bit floats are cut and not rounded.
HELPER u64 bits_of(double x, i64 type) {
  if (type == FLOAT64) return (u64)__double_as_longlong(x);
  const unsigned bits = __float_as_uint((float)x);
  if (type != FLOAT16) return type == FLOAT32 ? bits : bits >> 16;
  const unsigned rest = bits & 0x7fffffff;
  return (bits >> 31 << 15) | (rest < 0x38800000   ? (unsigned)(magnitude(x) * 16777216.0)
                               : rest < 0x47800000 ? (rest - 0x38000000) >> 13
                                                   : 0x7c00);
}
HELPER void keep(u64* slots, u64 key) {
  if (key != 0) atomicMax(slots + (blockIdx.x + threadIdx.x) % SLOTS, key);
}

// The counter of some AMD GPUs has only 20 bits.
extern "C" __global__ void tuneyard_delay(i64 cycles) {
  for (i64 last = clock64(); cycles > 0;) {
    const i64 now = clock64();
    cycles -= (now - last) & 0xfffff;
    last = now;
  }
}
// It reads, since written lines would be written back during the timed call. One word brings in
// its sector of 32 bytes.
extern "C" __global__ void tuneyard_flush(u64* words, i64 sectors) {
  u64 seen = 0;
  FOR_EACH(i, sectors) seen |= words[4 * i];
  if (seen == 1) words[0] = seen;
}
extern "C" __global__ void tuneyard_draw_integers(void* to, i64 count, i64 size, u64 seed, u64 low, u64 width) {
  FOR_EACH(i, count) put(to, size, i, low + (width == 0 ? 0 : draw(seed, i) % width));
}
extern "C" __global__ void tuneyard_draw_whole(void* to, i64 count, i64 size, i64 type, u64 seed) {
  FOR_EACH(i, count) put(to, size, i, bits_of(1 + draw(seed, i) % 3, type));
}
extern "C" __global__ void tuneyard_draw_reals(void* to, i64 count, i64 size, i64 type, u64 seed,
                                               double low, double high, u64 low_bits) {
  FOR_EACH(i, count) {
    const u64 bits = bits_of(low + (draw(seed, i) >> 11) * 1.1102230246251565e-16 * (high - low), type);
    const double kept = value_of(bits, type, size);
    put(to, size, i, kept >= low && kept < high ? bits : low_bits);
  }
}
extern "C" __global__ void tuneyard_checksum(const void* data, i64 bytes, u64* slots) {
  u64 sum = 0;
  FOR_EACH(i, bytes / 8) sum += draw(get(data, 8, i), i);
  FOR_EACH(i, bytes % 8) sum += draw(get(data, 1, bytes - 1 - i), i);
  atomicAdd(slots + (blockIdx.x + threadIdx.x) % SLOTS, sum);
}
extern "C" __global__ void tuneyard_gather(const void* data, i64 size, u64* places, i64 count) {
  FOR_EACH(i, count) places[i] = get(data, size, (i64)places[i]);
}
extern "C" __global__ void tuneyard_find(const void* data, i64 count, i64 size, u64 pattern, u64* slots) {
  u64 best = 0;
  FOR_EACH(i, count) {
    if (get(data, size, i) != pattern) continue;
    const u64 key = (draw(1, i) >> 40 | 1) << 40 | i;
    if (key > best) best = key;
  }
  keep(slots, best);
}
extern "C" __global__ void tuneyard_compare(const void* actual, const void* expected, i64 count, i64 size,
                                            i64 type, double absolute, double relative, double beyond,
                                            u64* slots) {
  u64 best = 0;
  FOR_EACH(i, count) {
    const u64 a = get(actual, size, i), b = get(expected, size, i);
    if (a == b) continue;
    const double x = value_of(a, type, size), y = value_of(b, type, size);
    if (type >= FLOAT16 && (x == y || (x != x && y != y))) continue;
    const double apart = x == y ? 1 : magnitude(x - y);
    const double unit = absolute + relative * magnitude(y);
    const bool is_measurable = is_finite(x) && is_finite(y) && apart < 1e38 * unit;
    if (is_measurable && apart <= beyond * unit) continue;
    const unsigned rank = is_measurable ? __float_as_uint((float)(apart / unit)) >> 7 | 1 : 0xff0000;
    const u64 key = (u64)rank << 40 | i;
    if (key > best) best = key;
  }
  keep(slots, best);
}
)";

}  // namespace

std::string gpu_instruments_source() {
  std::string defines = fmt::format("#define SLOTS {}\n", kMostSuspects);
  for (const auto& [name, type] :
       {std::pair("INT8", ScalarType::Int8), std::pair("INT64", ScalarType::Int64),
        std::pair("FLOAT16", ScalarType::Float16), std::pair("BFLOAT16", ScalarType::BFloat16),
        std::pair("FLOAT32", ScalarType::Float32), std::pair("FLOAT64", ScalarType::Float64)})
    defines += fmt::format("#define {} {}\n", name, static_cast<int>(type));
  return defines + kInstruments;
}

GpuInstruments::GpuInstruments(gpu::Gpu gpu, const Path& binary)
    : gpu_(std::move(gpu)),
      context_(gpu_.open()),
      image_(read_file(binary, gpu::kMaxBinaryBytes)),
      module_(context_->load(image_)) {}

void GpuInstruments::launch_with(const std::string& name, int64_t items, void** places) {
  constexpr int64_t kItemsPerThread = 32;
  constexpr int64_t kMostThreads = 256;
  void*& kernel = kernels_[name];
  if (kernel == nullptr) kernel = context_->kernel(module_, "tuneyard_" + name, 0);
  const int64_t threads = std::max<int64_t>(ceil_div(items, kItemsPerThread), 1);
  const int64_t blocks =
      std::min(ceil_div(threads, kMostThreads), 8 * int64_t{gpu_.target.multiprocessors});
  context_->launch(kernel, {{blocks, 1, 1}, {std::min(threads, kMostThreads), 1, 1}}, places);
}

}  // namespace tuneyard
