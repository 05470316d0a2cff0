// A product with few rows reads each element of its matrix once. If a register tile takes
// neighbouring rows, its streams of addresses end before the CPU's prefetcher gains from them. So
// it takes rows that are far apart, and the next tile takes the row after each.
#pragma once

#include "kernels/cpu/register_tile.h"
#include "kernels/pipeline.h"

namespace tuneyard::cpu {

/// A smaller matrix is in the cache, or soon read.
inline constexpr int64_t kLeastStreamedBytes = 64 << 10;

/// The bytes from one row to the next, if `stage` streams a large input whose rows are short and
/// lie along `axis`; else 0. The stage's vectors must be along a reduced axis.
int64_t streamed_row_bytes(nest::NestBuilder& builder, const Layouts& layouts, const Stage& stage,
                           int axis);

/// As `for_each_fixed_piece`, but the elements of a piece are as far apart as `box` allows.
void for_each_spaced_piece(nest::NestBuilder& builder, const Box& box, int axis, int64_t size,
                           int64_t row_bytes, const BoxBody& body);

}  // namespace tuneyard::cpu
