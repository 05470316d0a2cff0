#include "kernels/gpu/schedule.h"

#include <algorithm>

#include "kernels/gpu/target.h"

namespace tuneyard::gpu {
namespace {

/// The powers of two up to `most`, as far as they are needed to cover `extent`, and the divisors
/// of `extent` up to `most_odd`, which leave nothing idle.
Shape counts_for(int64_t extent, int64_t most, int64_t most_odd) {
  Shape counts = doublings(1, std::min(most, ceil_power_of_two(extent)));
  const int64_t twos = extent & -extent;
  for (int64_t odd = 3; odd <= std::min(most_odd, extent / twos); odd += 2) {
    if (extent % odd != 0) continue;
    for (int64_t count = odd; count <= std::min(most_odd, odd * twos); count *= 2)
      counts.push_back(count);
  }
  std::ranges::sort(counts);
  return counts;
}

}  // namespace

StageSchedule StageSchedule::naive(const Stage& stage) {
  const Shape ones(stage.extents.size(), 1);
  StageSchedule schedule{.threads = ones,
                         .registers = ones,
                         .steps = ones,
                         .staging = std::vector(stage.operands.size(), Staging::None)};
  int64_t left = 256;
  for (int axis = stage.rank - 1; axis >= 0; --axis) {
    schedule.threads[axis] = std::min(left, ceil_power_of_two(stage.extents[axis]));
    left /= schedule.threads[axis];
  }
  return schedule;
}

// Threads that reduce together do so in a tree.
Shape thread_counts(const Stage& stage, int axis) {
  return counts_for(stage.extents[axis], 1024, axis < stage.rank ? 64 : 0);
}

Shape register_counts(const Stage& stage, int axis) {
  return counts_for(stage.extents[axis], 16, 15);
}

Shape step_counts(const Stage& stage, int axis) { return counts_for(stage.extents[axis], 64, 48); }

Shape split_counts(const Stage& stage) {
  constexpr int64_t kMostPartialResults = int64_t{1} << 23;
  const int axis = stage.longest_reduced_axis();
  if (axis == kNoAxis) return {1};
  const int64_t outputs = product(stage.output_shape());
  const int64_t most = std::clamp<int64_t>(
      std::min(stage.extents[axis] / 2, kMostPartialResults / outputs), 1, 1024);
  return doublings(1, floor_power_of_two(most));
}

Shape fragment_counts(int64_t extent) { return counts_for(ceil_div(extent, kFragment), 8, 0); }

Shape vector_widths(const Stage& stage, const std::vector<TensorInfo>& buffers) {
  int narrowest = bytes_of(buffers[stage.buffer].type);
  for (const ExprPtr& read : reads_in(stage.value))
    narrowest = std::min(narrowest, bytes_of(buffers[read->id].type));
  return doublings(1, kVectorBytes / narrowest);
}

const Shape& paddings() {
  static const Shape counts{0, 1, 2, 4, 8};
  return counts;
}

const Shape& unroll_counts() {
  static const Shape counts = doublings(1, 32);
  return counts;
}

}  // namespace tuneyard::gpu
