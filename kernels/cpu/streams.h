// A product with few rows reads each element of its matrix once. If a register tile takes
// neighbouring rows, its streams of addresses end before the CPU's prefetcher gains from them. So
// it takes rows that are far apart, and the next tile takes the row after each.
//
// With the option `nontemporal`, it also fetches the rows ahead, as data that is used once. They
// then pass by the outer caches, which keep what the rest of a model and its caller need again.
#pragma once

#include "kernels/cpu/register_tile.h"
#include "kernels/pipeline.h"

namespace tuneyard::cpu {

/// A smaller matrix is in the cache, or soon read.
inline constexpr int64_t kLeastStreamedBytes = 64 << 10;

inline constexpr const char* kNontemporal = "nontemporal";

/// Whether some stage reduces a large input of which it reads each element only a few times.
bool may_stream(const Pipeline& pipeline);

/// The bytes from one row to the next, if `stage` streams a large input whose rows are short and
/// lie along `axis`; else 0. The stage's vectors must be along a reduced axis.
int64_t streamed_row_bytes(nest::NestBuilder& builder, const Layouts& layouts, const Stage& stage,
                           int axis);

/// The reads of large inputs that lie along the reduced `axis`, and that register tiles of `tile`
/// read once.
std::vector<ExprPtr> streamed_reads(nest::NestBuilder& builder, const Layouts& layouts,
                                    const Stage& stage, const Shape& tile, int axis);

/// Loops over pieces along `axis` that are a whole number of `step`s and about a cache line. Before
/// each, it prefetches `reads` for every row of the register tile, whose sides are `rows`.
void for_each_prefetched_piece(nest::NestBuilder& builder, const Layouts& layouts, const Box& box,
                               const std::vector<int>& rows, int axis, int64_t step,
                               const std::vector<ExprPtr>& reads, const BoxBody& body);

/// As `for_each_fixed_piece`, but the elements of a piece are as far apart as `box` allows.
void for_each_spaced_piece(nest::NestBuilder& builder, const Box& box, int axis, int64_t size,
                           int64_t row_bytes, const BoxBody& body);

}  // namespace tuneyard::cpu
