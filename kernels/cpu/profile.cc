#include "kernels/cpu/profile.h"

#include "ir/affine.h"

namespace tuneyard::cpu {

Profile::Profile(const Stage& stage, const ExprPtr& expr, const std::vector<TensorInfo>& buffers) {
  if (!expr) return;
  add_operations(expr);
  for (const ExprPtr& read : reads_in(expr)) {
    if (read->id == kReductionResult) continue;
    Access& access = accesses.emplace_back(
        Access{.read = read, .source_elements = product(buffers[read->id].shape)});
    for (int axis = 0; axis < stage.axis_count(); ++axis) {
      access.strides.push_back(stride_along(read, axis, buffers[read->id].strides));
    }
    for (int i = 0; i < count_of(stage.operands); ++i) {
      if (same(stage.operands[i], read)) access.operand = i;
    }
  }
}

void Profile::add_operations(const ExprPtr& expr) {
  if (expr->op == Op::Constant || as_affine(expr)) return;
  // A guard on indices alone is mostly tested outside the loops.
  const bool is_guard = expr->op == Op::Select && reads_in(expr->args[0]).empty();
  for (size_t i = is_guard ? 1 : 0; i < expr->args.size(); ++i) add_operations(expr->args[i]);
  if (expr->op == Op::Read || is_guard) return;
  const bool slow = expr->op == Op::Call || expr->op == Op::Divide || expr->op == Op::Modulo;
  operations.emplace_back(expr->indices, slow ? 8 : 1);
}

}  // namespace tuneyard::cpu
