#include "kernels/cpu/limits.h"

#include <algorithm>
#include <bit>

#include "ir/affine.h"
#include "kernels/cpu/blocks.h"

namespace tuneyard::cpu {

int64_t registers_used(const Stage& stage, const StageSchedule& schedule) {
  return product(register_tile(stage, schedule)) /
         (schedule.vector_axis == kNoAxis ? 1 : lanes_of(stage, schedule.vector_bits));
}

std::optional<int> shift_of(const Expr& expr) {
  if ((expr.op != Op::Divide && expr.op != Op::Modulo) || is_float(expr.type)) return std::nullopt;
  const Expr& divisor = *expr.args[1];
  const auto value = static_cast<uint64_t>(divisor.value.integer);
  if (divisor.op != Op::Constant || divisor.value.integer < 2 || !std::has_single_bit(value))
    return std::nullopt;
  return std::countr_zero(value);
}

namespace {

/// The read of small integers that `operand` dequantises, if there is one.
ExprPtr quantised_read_of(const ExprPtr& operand) {
  ExprPtr found;
  for (const ExprPtr& read : reads_in(operand)) {
    if (is_integer(read->type) && bytes_of(read->type) < 4 &&
        (!found || std::popcount(read->indices) > std::popcount(found->indices)))
      found = read;
  }
  return found;
}

/// Roughly the statements of C that a stage's parts turn into.
class CodeSize {
 public:
  CodeSize(const Stage& stage, const StageSchedule& schedule,
           const std::vector<TensorInfo>& buffers)
      : stage_(stage),
        schedule_(schedule),
        buffers_(buffers),
        tile_(register_tile(stage, schedule)),
        lanes_(schedule.vector_axis == kNoAxis ? 1 : lanes_of(stage, schedule.vector_bits)) {}

  int64_t total() const {
    int64_t steps = 1;
    for (const int axis : stage_.reduced_axes())
      steps *= ceil_div(stage_.extents[axis], tile_[axis]);
    const int64_t across_lanes = schedule_.vector_axis >= stage_.rank ? 8 : 0;
    const int64_t per_register = of(stage_.value) * std::min(schedule_.unroll, steps) +
                                 of(stage_.epilogue) + of(stage_.target(buffers_)) + across_lanes;
    // Each axis with a remainder doubles the code, though with smaller tiles.
    int64_t versions = 1;
    for (int axis = 0; axis < stage_.axis_count(); ++axis)
      versions *= stage_.extents[axis] % tile_[axis] != 0 ? 2 : 1;
    return per_register * registers_used(stage_, schedule_) * (versions + 1) / 2;
  }

  /// The vectors that one turn of the loops stores when it packs `operand`.
  int64_t copy_of(const ExprPtr& operand) const {
    int fastest = kNoAxis;
    int64_t elements = 1;
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (!operand->uses(axis) || tile_[axis] == 1) continue;
      elements *= tile_[axis];
      if (fastest == kNoAxis || fastest != schedule_.vector_axis) fastest = axis;
    }
    if (fastest == kNoAxis) return 1;
    const auto is_contiguous = [&](const ExprPtr& read) {
      return stride_along(read, fastest, buffers_[read->id].strides) == 1;
    };
    const int64_t vectors = elements / tile_[fastest] * ceil_div(tile_[fastest], lanes_);
    // A transposition makes as many at once as there are lanes.
    const ExprPtr quantised = quantised_read_of(operand);
    return std::ranges::all_of(quantised ? std::vector{quantised} : reads_in(operand),
                               is_contiguous)
               ? vectors
               : vectors * lanes_;
  }

 private:
  /// For one register of the tile.
  int64_t of(const ExprPtr& expr) const {
    if (!expr || expr->op == Op::Constant || as_affine(expr)) return 0;
    if (is_of_indices(expr) && schedule_.vector_axis != kNoAxis &&
        !expr->uses(schedule_.vector_axis))
      return 1;
    for (size_t i = 0; i < stage_.operands.size(); ++i) {
      if (schedule_.packing[i] != Packing::None && same(expr, stage_.operands[i])) return 1;
    }
    // These become branches, masks or a helper's body.
    const bool divides_integers = !is_float(expr->type) &&
                                  (expr->op == Op::Divide || expr->op == Op::Modulo) &&
                                  !shift_of(*expr);
    const bool is_bulky = expr->op == Op::Call || divides_integers || expr->checked != 0 ||
                          (is_lazy(expr->op) && expr->may_fault);
    int64_t size = is_bulky ? 10 : 1;
    const int axis = schedule_.vector_axis;
    const bool is_vector =
        expr->op == Op::Read && expr->id != kReductionResult && axis != kNoAxis && expr->uses(axis);
    const auto stride = is_vector ? lane_stride(stage_, expr, axis, buffers_[expr->id]) : 0;
    for (const ExprPtr& arg : expr->args) {
      // An address is worked out once for many registers.
      if (expr->op != Op::Read || !stride || !is_of_indices(arg)) size += of(arg);
    }
    if (stride == 0 || stride == 1) return size;
    if (expr->may_fault) return 4 * size * lanes_;
    return size * (stride && std::abs(*stride) <= kLongestShuffledStride ? 2 * std::abs(*stride) + 1
                                                                         : 2 * lanes_);
  }

  const Stage& stage_;
  const StageSchedule& schedule_;
  const std::vector<TensorInfo>& buffers_;
  Shape tile_;
  int64_t lanes_;
};

}  // namespace

bool compiles_quickly(const Stage& stage, const StageSchedule& schedule,
                      const std::vector<TensorInfo>& buffers) {
  constexpr int64_t kBudget = 1700;
  constexpr int64_t kLargestCopy = 128;
  const CodeSize code(stage, schedule, buffers);
  for (size_t i = 0; i < stage.operands.size(); ++i) {
    if (schedule.packing[i] != Packing::None && code.copy_of(stage.operands[i]) > kLargestCopy)
      return false;
  }
  const int64_t size = code.total();
  if (registers_used(stage, schedule) * schedule.unroll > 1) return size <= kBudget;
  // However large a statement is, one element of it has to be allowed.
  return schedule.vector_axis == kNoAxis || size <= 3 * kBudget;
}

bool leftovers_compile_quickly(const Stage& stage, const StageSchedule& schedule,
                               const std::vector<TensorInfo>& buffers,
                               const VaryingExtents& varying) {
  constexpr double kBudget = 5000;
  constexpr double kLargestCopies = 600;
  const CodeSize code(stage, schedule, buffers);
  const Shape tile = register_tile(stage, schedule);
  // A leftover is half a tile on average.
  const auto growth_along = [&](int axis) {
    const int64_t lanes = axis == schedule.vector_axis ? lanes_of(stage, schedule.vector_bits) : 1;
    const bool has_leftovers = varying.contains(stage.extents[axis]) && tile[axis] > 1;
    return has_leftovers ? 1 + real(ceil_div(tile[axis] - 1, lanes)) / 2 : 1;
  };
  double growth = 1;
  for (int axis = 0; axis < stage.axis_count(); ++axis) growth *= growth_along(axis);
  if (growth == 1 || registers_used(stage, schedule) * schedule.unroll == 1) return true;
  for (size_t i = 0; i < stage.operands.size(); ++i) {
    if (schedule.packing[i] == Packing::None) continue;
    double copies = real(code.copy_of(stage.operands[i]));
    for (int axis = 0; axis < stage.axis_count(); ++axis)
      copies *= stage.operands[i]->uses(axis) ? growth_along(axis) : 1;
    if (copies > kLargestCopies) return false;
  }
  return growth * real(code.total()) <= kBudget;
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

std::vector<int> table_axes(const Stage& stage) {
  constexpr int64_t kLargestTable = 4;
  uint64_t picking = 0;
  for_each_node(stage.value, [&](const ExprPtr& node) {
    if (node->op == Op::Select && is_of_indices(node) && std::has_single_bit(node->indices))
      picking |= node->indices;
  });
  std::vector<int> axes;
  int64_t entries = 1;
  for (int axis = stage.rank - 1; axis >= 0 && !stage.reduction; --axis) {
    if (((picking >> axis) & 1) == 0 || entries * stage.extents[axis] > kLargestTable) continue;
    entries *= stage.extents[axis];
    axes.push_back(axis);
  }
  return axes;
}

Profile::Profile(const Stage& stage, const ExprPtr& expr, const std::vector<TensorInfo>& buffers) {
  if (!expr) return;
  add_operations(stage, expr, -1);
  for (const ExprPtr& read : reads_in(expr)) {
    if (read->id == kReductionResult) continue;
    Access& access =
        accesses.emplace_back(Access{.read = read,
                                     .source_elements = product(buffers[read->id].shape),
                                     .element_bytes = bytes_of(buffers[read->id].type)});
    for (int axis = 0; axis < stage.axis_count(); ++axis) {
      access.strides.push_back(lane_stride(stage, read, axis, buffers[read->id]));
      access.is_blocked |=
          access.strides[axis] != stride_along(read, axis, buffers[read->id].strides);
    }
    for (int i = 0; i < count_of(stage.operands); ++i) {
      const ExprPtr quantised = quantised_read_of(stage.operands[i]);
      const auto is_read = [&](const ExprPtr& other) { return same(other, read); };
      if (is_read(quantised ? quantised : stage.operands[i])) {
        access.operand = i;
      } else if (quantised && std::ranges::any_of(reads_in(stage.operands[i]), is_read)) {
        access.within = i;
      }
    }
  }
}

void Profile::add_operations(const Stage& stage, const ExprPtr& expr, int within) {
  if (expr->op == Op::Constant || as_affine(expr)) return;
  for (int i = 0; i < count_of(stage.operands); ++i) {
    if (same(stage.operands[i], expr) && quantised_read_of(expr)) within = i;
  }
  // A guard on indices alone is mostly tested outside the loops.
  const bool is_guard = expr->op == Op::Select && is_of_indices(expr->args[0]);
  for (size_t i = is_guard ? 1 : 0; i < expr->args.size(); ++i) {
    // Nor does an address take a vector unit's time.
    if (expr->op != Op::Read || !is_of_indices(expr->args[i]))
      add_operations(stage, expr->args[i], within);
  }
  if (expr->op == Op::Read || is_guard) return;
  const bool slow = expr->op == Op::Call || expr->op == Op::Divide || expr->op == Op::Modulo;
  operations.push_back({expr->indices, slow && !shift_of(*expr) ? 8.0 : 1.0, within});
}

}  // namespace tuneyard::cpu
