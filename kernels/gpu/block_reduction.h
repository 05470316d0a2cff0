// Combines the partial results of the threads that share a reduction: by shuffles within a warp,
// and through shared memory between warps.
#pragma once

#include <functional>
#include <vector>

#include "kernels/gpu/block.h"
#include "kernels/gpu/plan.h"

namespace tuneyard::gpu {

/// Every thread of the block must get here. `finish` is built for the one thread of each group
/// that ends up with the totals. `is_repeated` says that an earlier turn of a loop may still be
/// reading the shared memory.
void reduce_across_threads(Block& block, const StagePlan& plan, Op op,
                           std::vector<nest::Register> values, bool is_repeated,
                           const std::function<void(const std::vector<nest::Register>&)>& finish);

}  // namespace tuneyard::gpu
