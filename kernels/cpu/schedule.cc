#include "kernels/cpu/schedule.h"

#include <algorithm>

#include "kernels/cpu/conversions.h"
#include "kernels/tile/contraction.h"
#include "kernels/tile/passes.h"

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

bool is_operand(const Pipeline& /*pipeline*/, const Stage& stage, const ExprPtr& read) {
  const auto is_plain = [](const ExprPtr& subscript) { return reads_in(subscript).empty(); };
  return !read->may_fault && std::ranges::all_of(read->args, is_plain) && stage.reuses(read);
}

Lowered::Lowered(const Kernel& kernel, const Target& cpu)
    : target(cpu),
      fusion(without_exact_conversions(tile::without_tf32(kernel)), is_operand),
      online(fusion, is_operand) {
  for (tile::OnlineLaunch& each : online.all) tile::hoist_prologues(online.base, each.launch);
  stages = scheduled_stages(online);
}

ExprPtr condition_of_reduction(const Stage& stage) {
  const auto guarded =
      stage.reduction ? as_guarded_term(*stage.reduction, stage.value) : std::nullopt;
  if (!guarded || guarded->condition->may_fault) return nullptr;
  return (guarded->condition->indices >> stage.rank) == 0 ? guarded->condition : nullptr;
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
