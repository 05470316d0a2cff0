// Triton's options without measuring: the tile shapes that suit each kind of matrix unit, made
// smaller until they fit a multiprocessor and there is a task for each.
#include <algorithm>

#include "kernels/gpu/option_space.h"
#include "kernels/triton/descriptor.h"
#include "kernels/triton/schedule.h"

namespace tuneyard::triton {
namespace {

struct DotShape {
  int64_t rows;
  int64_t columns;  ///< In a sweep, the keys.
  int64_t depth;    ///< In elements of two bytes.
  int64_t warps;
  int64_t stages;
};

/// The best first.
std::vector<DotShape> dot_shapes(const gpu::Target& target, const tile::Contraction& dot,
                                 bool is_sweep) {
  const bool is_narrow = is_16_bit_float(dot.type);
  if (is_sweep && !is_narrow) return {{32, 32, 64, 4, 2}, {64, 32, 64, 8, 2}, {32, 16, 64, 4, 1}};
  if (is_sweep && !target.is_nvidia())
    return {{128, 32, 64, 4, 1}, {128, 64, 64, 4, 1}, {64, 64, 64, 4, 2}};
  // Two of the first share a multiprocessor, so one takes its exponentials while the other
  // multiplies.
  if (is_sweep && target.compute_capability() == 90)
    return {{64, 64, 64, 4, 3}, {128, 128, 64, 8, 3}, {128, 64, 64, 8, 3}};
  if (is_sweep) return {{128, 64, 64, 8, 3}, {128, 128, 64, 8, 2}, {64, 64, 64, 4, 3}};
  if (!target.is_nvidia())
    return {{128, 128, 64, 4, 2}, {256, 128, 64, 8, 2}, {256, 256, 64, 8, 2}};
  if (!is_narrow && !dot.is_tf32)
    return {{64, 64, 32, 4, 3}, {128, 64, 32, 4, 3}, {128, 128, 32, 8, 3}};
  if (target.compute_capability() < 90)
    return {{128, 128, 64, 8, 3}, {128, 256, 64, 8, 3}, {128, 128, 32, 4, 4}};
  return {{128, 256, 64, 8, 3}, {128, 128, 64, 8, 4}, {256, 128, 64, 8, 4}};
}

class LaunchSuggester {
 public:
  LaunchSuggester(const Lowered& lowered, int index)
      : lowered_(lowered),
        target_(lowered.target),
        index_(index),
        launch_(lowered.program.launches[index]),
        outline_(lowered.outlines[index]),
        operations_(operations_in(launch_.body)) {}

  std::vector<LaunchSchedule> run() const {
    if (!outline_.has_dots) return {for_memory(16), for_memory(8), for_memory(32)};
    const auto is_dot = [&](const tile::Operation* each) {
      return dot_of(lowered_.program, smallest_launch(), *each).has_value();
    };
    const auto found = std::ranges::find_if(operations_, is_dot);
    if (found == operations_.end()) return {smallest()};
    const tile::Contraction dot = *dot_of(lowered_.program, smallest_launch(), **found);
    std::vector<LaunchSchedule> all;
    for (const DotShape& shape : dot_shapes(target_, dot, launch_.sweep.has_value()))
      all.push_back(for_dots(**found, dot, shape));
    if (launch_.sweep) return all;
    all.insert(all.begin() + 1, all[0]);
    all[1].is_persistent = !all[1].is_persistent;
    shrink_to_fit(all[1], {});
    return all;
  }

 private:
  LaunchSchedule smallest() const {
    LaunchSchedule schedule;
    for (const Shape& values : outline_.blocks) schedule.blocks.push_back(values[0]);
    return schedule;
  }

  tile::Launch smallest_launch() const {
    tile::Launch launch{launch_.dims};
    for (size_t dim = 0; dim < launch.dims.size(); ++dim)
      launch.dims[dim].block = outline_.blocks[dim][0];
    return launch;
  }

  void set(LaunchSchedule& schedule, int dim, int64_t block) const {
    schedule.blocks[dim] = std::clamp(block, outline_.blocks[dim][0], outline_.blocks[dim].back());
  }

  /// Halves the largest of `dims` that is above `least`.
  bool halve(LaunchSchedule& schedule, std::vector<int> dims, int64_t least) const {
    std::erase_if(dims, [&](int dim) {
      return schedule.blocks[dim] <= std::max(least, outline_.blocks[dim][0]);
    });
    if (dims.empty()) return false;
    schedule.blocks[std::ranges::max(dims, {}, [&](int dim) { return schedule.blocks[dim]; })] /= 2;
    return true;
  }

  void shrink_to_fit(LaunchSchedule& schedule, const std::vector<int>& dims) const {
    while (!broken_limit(lowered_, index_, schedule).empty()) {
      if (schedule.stages > 3 || (schedule.stages > 1 && !halve(schedule, dims, 32))) {
        --schedule.stages;
      } else if (schedule.stages == 1 && !halve(schedule, dims, 1)) {
        return;
      }
    }
  }

  int64_t tasks_of(const LaunchSchedule& schedule) const {
    Shape counts;
    for (const int dim : outline_.grid)
      counts.push_back(ceil_div(launch_.dims[dim].extent, schedule.blocks[dim]));
    return product(counts);
  }

  /// Where there are too few tasks, shares the reduction out in parts of at least `least` terms.
  void split(LaunchSchedule& schedule, int64_t wanted, int64_t least) const {
    if (outline_.split_dim == tile::kNoDim) return;
    const int64_t extent = launch_.dims[outline_.split_dim].extent;
    least = std::max(least, schedule.blocks[outline_.split_dim]);
    while (schedule.splits < outline_.splits.back() && extent >= 4 * least &&
           tasks_of(schedule) <= wanted / (2 * schedule.splits) &&
           extent / (2 * schedule.splits) >= least)
      schedule.splits *= 2;
  }

  LaunchSchedule for_dots(const tile::Operation& operation, const tile::Contraction& dot,
                          const DotShape& shape) const {
    LaunchSchedule schedule = smallest();
    const int rows = operation.dims[dot.sides[0]];
    const int columns = launch_.sweep ? launch_.sweep->dim : operation.dims[dot.sides[1]];
    const int depth = operation.dims[dot.depth];
    set(schedule, depth, shape.depth * 2 / bytes_of(dot.type));
    set(schedule, rows, shape.rows);
    set(schedule, columns, shape.columns);
    // Without the copy engine, the results' addresses take registers too.
    const ExprPtr target = operation.stage.target(lowered_.program.buffers);
    if (!launch_.sweep && !may_have_descriptor(lowered_.program, operation, target))
      set(schedule, columns, std::min<int64_t>(shape.columns, 128));
    const std::vector<int> sides = launch_.sweep ? std::vector{rows} : std::vector{rows, columns};
    while (tasks_of(schedule) < target_.multiprocessors * 3 / 4 && halve(schedule, sides, 64)) {
    }
    const int64_t results = schedule.blocks[rows] * schedule.blocks[columns];
    schedule.warps =
        results >= shape.rows * shape.columns / (launch_.sweep ? 1 : 2) ? shape.warps : 4;
    // With few results, all the time goes into loads.
    const bool is_thin = !launch_.sweep && results <= 2048;
    if (is_thin) set(schedule, depth, 2 * schedule.blocks[depth]);
    schedule.stages = shape.stages + (is_thin && target_.is_nvidia() ? 1 : 0);
    // Under a mask, the long rows of several heads go first, so that only short ones end the
    // launch.
    schedule.group = !launch_.sweep ? 8 : launch_.sweep->unmasked.empty() ? 1 : 4;
    schedule.uses_descriptors = outline_.has_descriptors;
    shrink_to_fit(schedule, {rows, columns, depth});
    split(schedule, 2 * target_.multiprocessors / (launch_.sweep ? 1 : 2), 256);
    return schedule;
  }

  /// The dims, from the one along which most bytes lie next to each other.
  std::vector<std::pair<int, double>> by_contiguity() const {
    std::vector<std::pair<int, double>> dims;
    for (int dim = count_of(launch_.dims) - 1; dim >= 0; --dim) dims.emplace_back(dim, 0);
    for (const tile::Operation* operation : operations_) {
      std::vector<ExprPtr> accesses = operation->reads();
      accesses.push_back(operation->stage.target(lowered_.program.buffers));
      for (const ExprPtr& access : accesses) {
        const TensorInfo& buffer = lowered_.program.buffers[access->id];
        for (const int axis : operation->stage.long_axes()) {
          if (!launch_.locals.contains(access->id) &&
              stride_along(access, axis, buffer.strides) == 1)
            dims.end()[-1 - operation->dims[axis]].second += real(buffer.bytes());
        }
      }
    }
    std::ranges::stable_sort(dims, std::greater(), &std::pair<int, double>::second);
    return dims;
  }

  int64_t largest_tile(const LaunchSchedule& schedule) const {
    int64_t largest = 1;
    for (const tile::Operation* operation : operations_) {
      Shape sides;
      for (const int axis : operation->stage.long_axes())
        sides.push_back(schedule.blocks[operation->dims[axis]]);
      largest = std::max(largest, product(sides));
    }
    return largest;
  }

  /// With about so many elements for each thread.
  LaunchSchedule for_memory(int64_t elements) const {
    LaunchSchedule schedule = smallest();
    const std::vector<std::pair<int, double>> dims = by_contiguity();
    const bool has_rows = !launch_.is_lone() || launch_.first().stage.reduction;
    schedule.warps = has_rows ? 512 / target_.warp : 4;
    const int64_t room = elements * schedule.warps * target_.warp / (has_rows ? 1 : 2);
    const auto grow = [&](int dim, int64_t most) {
      while (schedule.blocks[dim] < std::min(most, outline_.blocks[dim].back())) {
        LaunchSchedule larger = schedule;
        larger.blocks[dim] *= 2;
        const int64_t tile = largest_tile(larger);
        const bool starves = dim < count_of(outline_.grid) && tile > 256 &&
                             tasks_of(larger) < 2 * int64_t{target_.multiprocessors};
        if (tile > room || starves || !broken_limit(lowered_, index_, larger).empty()) return;
        schedule = larger;
      }
    };
    // Each access gets whole sectors first.
    for (const auto& [dim, bytes] : dims) {
      if (bytes >= dims[0].second / 4 && bytes > 0) grow(dim, 32);
    }
    for (const auto& [dim, bytes] : dims) {
      const bool is_short = largest_tile(schedule) < 1024;
      if (dim >= count_of(outline_.grid) || dim == dims[0].first || is_short)
        grow(dim, dim == dims[0].first || dim >= count_of(outline_.grid)
                      ? INT32_MAX
                      : 1024 / largest_tile(schedule) * schedule.blocks[dim]);
    }
    LaunchSchedule fewer = schedule;
    fewer.warps =
        std::clamp<int64_t>(largest_tile(schedule) / (8 * target_.warp), 1, schedule.warps);
    if (broken_limit(lowered_, index_, fewer).empty()) schedule = fewer;
    split(schedule, 2 * target_.multiprocessors, 256);
    schedule.keeps_rows = outline_.reread_bytes > target_.cache_bytes / 2;
    return schedule;
  }

  const Lowered& lowered_;
  const gpu::Target& target_;
  int index_;
  const tile::Launch& launch_;
  const Outline& outline_;
  std::vector<const tile::Operation*> operations_;
};

bool is_same_launch(const Lowered& a, const Lowered& b, int index) {
  const auto form_of = [&](const Lowered& lowered) {
    const Outline& outline = lowered.outlines[index];
    std::vector<std::pair<int, std::vector<int>>> operations;
    for (const tile::Operation* each : operations_in(lowered.program.launches[index].body))
      operations.emplace_back(each->schedule, each->dims);
    return std::tuple(operations, outline.blocks.size(), outline.split_dim, outline.has_dots);
  };
  return index < count_of(b.outlines) && form_of(a) == form_of(b);
}

std::vector<LaunchSchedule> suggest_launch(const Lowered& lowered, const Lowered& typical,
                                           int index) {
  if (&lowered == &typical || !is_same_launch(lowered, typical, index))
    return LaunchSuggester(lowered, index).run();
  std::vector<LaunchSchedule> all = LaunchSuggester(typical, index).run();
  const int cut = lowered.outlines[index].split_dim;
  if (cut == tile::kNoDim) return all;
  for (LaunchSchedule& schedule : all) {
    schedule.splits =
        gpu::splits_at_widest(schedule.splits, typical.program.launches[index].dims[cut].extent,
                              lowered.program.launches[index].dims[cut].extent);
  }
  return all;
}

}  // namespace

std::vector<Schedule> suggest_schedules(const Lowered& lowered) {
  return suggest_for_typical(lowered, lowered);
}

std::vector<Schedule> suggest_for_typical(const Lowered& lowered, const Lowered& typical) {
  std::vector<std::vector<LaunchSchedule>> choices;
  size_t most = 0;
  for (int index = 0; index < count_of(lowered.outlines); ++index)
    most = std::max(most, choices.emplace_back(suggest_launch(lowered, typical, index)).size());
  std::vector<Schedule> all(most);
  for (size_t rank = 0; rank < most; ++rank) {
    for (const auto& own : choices) all[rank].push_back(own[rank < own.size() ? rank : 0]);
  }
  return all;
}

}  // namespace tuneyard::triton
