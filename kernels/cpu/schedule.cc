#include "kernels/cpu/schedule.h"

#include <algorithm>

namespace tuneyard::cpu {

std::vector<int> LoopOrder::arrange(std::vector<int> axes) const {
  const auto place = [&](int axis) { return (axis == inner ? 2 : 0) - (axis == outer ? 1 : 0); };
  std::ranges::stable_sort(axes, {}, place);
  return axes;
}

StageSchedule StageSchedule::naive(const Stage& stage) {
  return {.tiles = stage.extents,
          .registers = Shape(stage.extents.size(), 1),
          .packing = std::vector(stage.operands.size(), Packing::None)};
}

Schedule Schedule::naive(const Fusion& fusion) {
  Schedule schedule;
  for (int index = 0; index < fusion.stage_count(); ++index) {
    const StageFreedom& freedom = fusion.freedom(index);
    schedule.stages.push_back(StageSchedule::naive(fusion.pipeline().stages[index]));
    schedule.shared_tiles.resize(freedom.group + 1, Shape(freedom.shared_axes.size(), 1));
  }
  return schedule;
}

std::vector<FusionChoice> Schedule::fusion_choices() const {
  std::vector<FusionChoice> choices(stages.size());
  std::ranges::transform(stages, choices.begin(), &StageSchedule::fusion);
  return choices;
}

int longest_reduced_axis(const Stage& stage) {
  const std::vector<int> axes = stage.reduced_axes();
  return axes.empty() ? kNoAxis
                      : std::ranges::max(axes, {}, [&](int axis) { return stage.extents[axis]; });
}

int innermost_reduced_axis(const Stage& stage, const StageSchedule& schedule) {
  if (schedule.vector_axis >= stage.rank) return schedule.vector_axis;
  if (schedule.reduce_inner != kNoAxis) return schedule.reduce_inner;
  const std::vector<int> axes = stage.reduced_axes();
  return axes.empty() ? kNoAxis : axes.back();
}

int lanes_of(const Stage& stage, int64_t bits) {
  return static_cast<int>(bits / 8 / std::max(4, bytes_of(stage.value->type)));
}

Shape register_tile(const Stage& stage, const StageSchedule& schedule) {
  Shape tile(stage.extents.size(), 1);
  const int innermost = innermost_reduced_axis(stage, schedule);
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    if (axis >= stage.rank && axis != innermost) continue;
    const int64_t unit = axis == schedule.vector_axis ? lanes_of(stage, schedule.vector_bits) : 1;
    tile[axis] = unit * std::min(schedule.registers[axis], ceil_div(stage.extents[axis], unit));
  }
  return tile;
}

const std::vector<int64_t>& register_counts() {
  static const std::vector<int64_t> counts{1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 13, 14, 16, 20, 24, 28};
  return counts;
}

}  // namespace tuneyard::cpu
