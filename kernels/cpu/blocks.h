// A blocked layout splits an axis in two, as `W(n / 16, k, n % 16)` does. Such a read is not
// affine, but a vector that starts at a multiple of its lanes stays within one block.
#pragma once

#include <optional>

#include "kernels/pipeline.h"

namespace tuneyard::cpu {

/// How far `read` moves for a step along `axis` within a block: 1, or 0 if it only picks the block.
/// Nothing unless it is blocked so that no aligned vector, of any CPU, crosses a border. `shape`
/// and `strides` are its buffer's.
std::optional<int64_t> stride_in_blocks(const ExprPtr& read, int axis, const Shape& shape,
                                        const Shape& strides);

/// From one lane to the next of an aligned vector along `axis`; nothing if that varies.
std::optional<int64_t> lane_stride(const Stage& stage, const ExprPtr& read, int axis,
                                   const TensorInfo& buffer);

}  // namespace tuneyard::cpu
