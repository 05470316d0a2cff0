// Builds what a block does for one stage.
#pragma once

#include <vector>

#include "kernels/gpu/block.h"
#include "kernels/gpu/plan.h"

namespace tuneyard::gpu {

/// Computes `stage` over `windows`, which are by axis, and stores it at `target`. The shared memory
/// that it takes is free again after a barrier. `is_repeated` says that it is in a loop with none.
void build_stage(Block& block, const Stage& stage, const StagePlan& plan,
                 const std::vector<Window>& windows, const ExprPtr& target, bool is_repeated);

}  // namespace tuneyard::gpu
