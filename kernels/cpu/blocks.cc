#include "kernels/cpu/blocks.h"

#include <algorithm>

#include "ir/affine.h"

namespace tuneyard::cpu {
namespace {

constexpr int64_t kMostLanes = 16;

/// The divisor of a quotient or a remainder whose dividend counts up along `axis`, and is a
/// multiple of the lanes wherever that axis is; or 0.
int64_t block_of(const ExprPtr& subscript, int axis) {
  if (subscript->op != Op::Divide && subscript->op != Op::Modulo) return 0;
  const auto dividend = as_affine(subscript->args[0]);
  const auto divisor = as_affine(subscript->args[1]);
  if (!dividend || !divisor || !divisor->is_constant() || divisor->constant <= 0) return 0;
  const auto keeps_alignment = [&](const auto& term) {
    return term.first == axis ? term.second == 1 : term.second % kMostLanes == 0;
  };
  const bool is_aligned = divisor->constant % kMostLanes == 0 &&
                          dividend->constant % kMostLanes == 0 &&
                          std::ranges::all_of(dividend->terms, keeps_alignment);
  return is_aligned ? divisor->constant : 0;
}

}  // namespace

std::optional<int64_t> stride_in_blocks(const ExprPtr& read, int axis, const Shape& shape,
                                        const Shape& strides) {
  if (read->may_fault || !read->uses(axis)) return std::nullopt;
  int64_t stride = 0;
  for (size_t i = 0; i < read->args.size(); ++i) {
    const ExprPtr& subscript = read->args[i];
    if (!subscript->uses(axis)) continue;
    const int64_t block = block_of(subscript, axis);
    if (block == 0) return std::nullopt;
    if (subscript->op == Op::Divide) continue;
    // The last block is read whole, however few of its elements count.
    if (stride == 1 || strides[i] != 1 || shape[i] < block) return std::nullopt;
    stride = 1;
  }
  return stride;
}

std::optional<int64_t> lane_stride(const Stage& stage, const ExprPtr& read, int axis,
                                   const TensorInfo& buffer) {
  const auto stride = stride_along(read, axis, buffer.strides);
  if (stride || axis >= stage.rank || !buffer.varying_strides.empty()) return stride;
  return stride_in_blocks(read, axis, buffer.shape, buffer.strides);
}

}  // namespace tuneyard::cpu
