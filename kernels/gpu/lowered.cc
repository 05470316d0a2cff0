#include "kernels/gpu/lowered.h"

#include <algorithm>

#include "ir/affine.h"

namespace tuneyard::gpu {
namespace {

/// Staging pays for what is used again, and for what neighbouring threads would read far apart.
bool is_operand(const Pipeline& pipeline, const Stage& stage, const ExprPtr& read) {
  const auto is_affine = [](const ExprPtr& subscript) { return as_affine(subscript).has_value(); };
  const std::vector<int> outputs = stage.parallel_axes();
  if (has_checks(stage.value) || outputs.empty() || !std::ranges::all_of(read->args, is_affine))
    return false;
  const Shape& strides = pipeline.buffers[read->id].strides;
  const auto is_contiguous = [&](int axis) { return stride_along(read, axis, strides) == 1; };
  const bool is_across = read->uses(outputs.back()) && !is_contiguous(outputs.back()) &&
                         std::ranges::any_of(outputs, is_contiguous);
  return stage.reuses(read) || is_across;
}

/// The last of the longest axes that pass `test`, counting all beyond a few fragments as equal.
template <typename Test>
int best_axis(const Stage& stage, const std::vector<int>& axes, Test test) {
  const auto length = [&](int axis) { return std::min(stage.extents[axis], 4 * kFragment); };
  int best = kNoAxis;
  for (const int axis : axes) {
    if (test(axis) && (best == kNoAxis || length(axis) >= length(best))) best = axis;
  }
  return best;
}

std::optional<Contraction> contraction_of(const Stage& stage,
                                          const std::vector<TensorInfo>& buffers) {
  if (stage.reduction != Op::Add || stage.value->op != Op::Multiply) return std::nullopt;
  const ExprPtr& a = stage.value->args[0];
  const ExprPtr& b = stage.value->args[1];
  const ScalarType type = narrowest_type(a, buffers);
  if (!is_16_bit_float(type) || narrowest_type(b, buffers) != type) return std::nullopt;
  const std::vector<int> outputs = stage.parallel_axes();
  const int of_a = best_axis(stage, outputs, [&](int x) { return a->uses(x) && !b->uses(x); });
  const int of_b = best_axis(stage, outputs, [&](int x) { return b->uses(x) && !a->uses(x); });
  const int depth =
      best_axis(stage, stage.reduced_axes(), [&](int x) { return a->uses(x) && b->uses(x); });
  if (of_a == kNoAxis || of_b == kNoAxis || depth == kNoAxis) return std::nullopt;
  return Contraction{
      type, {std::min(of_a, of_b), std::max(of_a, of_b)}, depth, of_a < of_b ? 0 : 1};
}

}  // namespace

Lowered::Lowered(const Kernel& kernel, Target gpu)
    : target(std::move(gpu)), fusion(kernel, is_operand), buffers(fusion.pipeline().buffers) {
  for (const Stage& stage : fusion.pipeline().stages) {
    if (!stage.reduction && stage.buffer >= fusion.pipeline().argument_count)
      buffers[stage.buffer].type = narrowest_type(stage.value, buffers);
    std::optional<Contraction>& found = contractions.emplace_back(contraction_of(stage, buffers));
    if (found && !target.multiplies_matrices_of(found->type)) found.reset();
  }
}

ScalarType narrowest_type(const ExprPtr& expr, const std::vector<TensorInfo>& buffers) {
  if (expr->op == Op::RoundToFloat16) return ScalarType::Float16;
  if (expr->op == Op::RoundToBFloat16) return ScalarType::BFloat16;
  return expr->op == Op::Read ? buffers[expr->id].type : expr->type;
}

bool has_checks(const ExprPtr& expr) {
  return expr->may_fault && (expr->checked != 0 || std::ranges::any_of(expr->args, has_checks));
}

}  // namespace tuneyard::gpu
