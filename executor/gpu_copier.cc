#include "executor/gpu_copier.h"

#include <algorithm>
#include <array>

#include "ir/limits.h"
#include "kernels/gpu/module.h"

namespace tuneyard {
namespace {

constexpr int kMostAxes = kMaxRank + 1;
constexpr int64_t kThreads = 256;
constexpr int64_t kMostBlocks = 4096;

/// As the source has it. A unit is what a thread moves at once; it and the steps are in bytes.
struct Walk {
  int64_t units = 1;
  int64_t unit = 1;
  int64_t axes = 0;
  std::array<std::array<int64_t, 3>, kMostAxes> extent_and_steps{};

  void add_axis(int64_t extent, int64_t from_step, int64_t to_step) {
    if (extent > 1) extent_and_steps.at(axes++) = {extent, from_step, to_step};
    units *= extent;
  }
};

}  // namespace

std::string GpuCopier::source() {
  return fmt::format("struct Walk {{ long long units, unit, axes, axis[{}][3]; }};\n", kMostAxes) +
         R"(extern "C" __global__ void tuneyard_copy(const char* from, char* to, Walk walk) {
  const long long threads = (long long)gridDim.x * blockDim.x;
  for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < walk.units; i += threads) {
    const char* a = from;
    char* b = to;
    long long rest = i;
    for (int k = 0; k < walk.axes; ++k) {
      const long long at = rest % walk.axis[k][0];
      rest /= walk.axis[k][0];
      a += at * walk.axis[k][1];
      b += at * walk.axis[k][2];
    }
    if (walk.unit == 8) *(long long*)b = *(const long long*)a;
    if (walk.unit == 4) *(int*)b = *(const int*)a;
    if (walk.unit == 2) *(short*)b = *(const short*)a;
    if (walk.unit == 1) *b = *a;
  }
}
)";
}

GpuCopier::GpuCopier(gpu::Context& context, const Compile& builder)
    : context_(context),
      image_(read_file(builder(source()), gpu::kMaxBinaryBytes)),
      module_(context.load(image_)),
      kernel_(context.kernel(module_, "tuneyard_copy", 0)) {}

void GpuCopier::enqueue(const Argument& from, const Argument& to) {
  const int bytes = bytes_of(from.type);
  Walk walk{.unit = from.is_aligned_to(bytes) && to.is_aligned_to(bytes) ? bytes : 1};
  walk.add_axis(bytes / walk.unit, 1, 1);
  for (size_t axis = from.shape.size(); axis-- > 0;)
    walk.add_axis(from.shape[axis], from.stride(axis) * bytes, to.stride(axis) * bytes);
  std::array addresses{from.data, to.data};
  std::array<void*, 3> places{static_cast<void*>(addresses.data()),
                              static_cast<void*>(&addresses[1]), &walk};
  const int64_t blocks = std::min(ceil_div(walk.units, kThreads), kMostBlocks);
  context_.launch(kernel_, {{blocks, 1, 1}, {kThreads, 1, 1}}, places.data());
}

}  // namespace tuneyard
