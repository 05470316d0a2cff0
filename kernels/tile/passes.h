// Passes over tile programs, one a file. Each finds its work from access patterns alone, and leaves
// the program as it is if there is none. online.h has the one that makes sweeps.
#pragma once

#include "kernels/tile/program.h"

namespace tuneyard::tile {

/// Makes a local of each temporary that no other launch reads, for as long as their tiles fit in
/// `most_bytes` together. Each tile counts as a multiple of `alignment`.
void keep_local(Program& program, int64_t most_bytes = INT64_MAX, int64_t alignment = 1);

/// Computes a product's factor before a sweep's loop if it does not change there, as the queries of
/// attention do not.
void hoist_prologues(Program& program, Launch& launch);

/// Bounds a sweep's loop to the blocks that are not wholly masked. The blocks must be set.
void skip_masked_blocks(Launch& launch);

/// Gives the blocks of a sweep in which no index is masked, and none is past the end, a loop of
/// their own that tests for neither.
void peel_interior(Launch& launch, const VaryingExtents& varying = {});

/// Gives each `span` of the reduced `dim` to another task, in launch `index`: split-K, or for a
/// sweep, a split over its keys. A further launch combines the parts in a fixed order. Atomic
/// additions would save that launch, but the result would differ from call to call.
void split_reduction(Program& program, int index, int dim, int64_t span);

/// Numbers the tasks, with the last of `order` fastest. With a `group`, the tasks go through about
/// that many parts of the dim before it at a time, so that neighbours share more of their inputs.
/// Under a causal mask the longest rows go first, so that short tasks fill the gaps at the end.
void order_blocks(Launch& launch, const std::vector<int>& order, int64_t group = 1);

/// Makes a lone convolution a matrix product: its pixels become one axis of rows, and a filter of
/// few channels one axis of depth, so that tiles are full whatever the image's size.
void flatten_to_gemm(const Program& program, Launch& launch);

/// The ends of aligned rows may take a launch of their own, which only so many elements pay for.
inline constexpr int64_t kWorthAligning = int64_t{1} << 22;

/// The long, contiguous axis of a stage whose rows do not all start or end on a multiple of
/// `vector_bytes`, or kNoAxis.
int misaligned_axis(const Stage& stage, const std::vector<TensorInfo>& buffers,
                    int64_t vector_bytes);

/// If the operation with the options `schedule` has such an axis, has it compute only the whole
/// vectors inside each row, after a small operation for the elements at both ends. It leaves
/// a program whose extents vary as it is.
void align_rows(Program& program, int schedule, int64_t vector_bytes);

}  // namespace tuneyard::tile
