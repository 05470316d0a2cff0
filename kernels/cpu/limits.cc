#include "kernels/cpu/limits.h"

#include "ir/affine.h"

namespace tuneyard::cpu {

int64_t registers_used(const Stage& stage, const StageSchedule& schedule) {
  return product(register_tile(stage, schedule)) /
         (schedule.vector_axis == kNoAxis ? 1 : lanes_of(stage, schedule.vector_bits));
}

bool compiles_quickly(const Stage& stage, const StageSchedule& schedule,
                      const std::vector<TensorInfo>& buffers) {
  constexpr int64_t kBudget = 2500;
  const int axis = schedule.vector_axis;
  const int64_t registers = registers_used(stage, schedule);
  const int64_t unroll = stage.reduction ? schedule.unroll : 1;
  const std::function<int64_t(const ExprPtr&)> weight = [&](const ExprPtr& expr) -> int64_t {
    if (!expr || expr->op == Op::Constant || as_affine(expr)) return 0;
    for (size_t i = 0; i < stage.operands.size(); ++i) {
      if (schedule.packing[i] != Packing::None && same(expr, stage.operands[i])) return 1;
    }
    // These become branches, masks or a helper's body.
    const bool divides_integers =
        !is_float(expr->type) && (expr->op == Op::Divide || expr->op == Op::Modulo);
    const bool is_bulky = expr->op == Op::Call || divides_integers || expr->checked != 0 ||
                          (is_lazy(expr->op) && expr->may_fault);
    int64_t sum = is_bulky ? 10 : 1;
    for (const ExprPtr& arg : expr->args) sum += weight(arg);
    if (expr->op != Op::Read || expr->id == kReductionResult || axis == kNoAxis ||
        !expr->uses(axis))
      return sum;
    const bool contiguous = stride_along(expr, axis, buffers[expr->id].strides) == 1;
    return contiguous ? sum
                      : sum * lanes_of(stage, schedule.vector_bits) * (expr->may_fault ? 4 : 1);
  };
  // Each axis with a remainder doubles the code.
  const Shape tile = register_tile(stage, schedule);
  int64_t versions = 1;
  for (int each = 0; each < stage.axis_count(); ++each)
    versions *= stage.extents[each] % tile[each] != 0 ? 2 : 1;
  const int64_t size =
      (weight(stage.value) * unroll + weight(stage.epilogue) + 1) * registers * (versions + 2) / 3;
  // However large a statement is, one vector of it has to be allowed.
  return size <= kBudget || (registers * unroll == 1 && (axis == kNoAxis || size <= 2 * kBudget));
}

int64_t packed_bytes(const Stage& stage, const StageSchedule& schedule, int operand) {
  const Packing level = schedule.packing[operand];
  if (level == Packing::None) return 0;
  const Shape tile = register_tile(stage, schedule);
  Shape sides{bytes_of(stage.operands[operand]->type)};
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    if (!stage.operands[operand]->uses(axis)) continue;
    int64_t side = level == Packing::Whole ? stage.extents[axis] : schedule.tiles[axis];
    if (level == Packing::Panel && axis < stage.rank) side = 1;
    sides.push_back(round_up(side, tile[axis]));
  }
  return product(sides);
}

}  // namespace tuneyard::cpu
