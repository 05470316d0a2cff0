// Predicts how long a schedule takes, well enough to choose a default and the starting points of a
// search. It counts instructions, memory transactions and round trips. No figure of its is ever
// shown as a time.
#pragma once

#include <vector>

#include "kernels/gpu/plan.h"

namespace tuneyard::gpu {

/// What one block spends on a stage, in cycles.
struct StageCost {
  double busy = 0;     ///< Of its multiprocessor's most used part.
  double latency = 0;  ///< From start to end, with the multiprocessor to itself.
  int64_t threads = 1;
  int64_t registers = 0;
  int64_t shared_bytes = 0;
  int64_t windows = 1;        ///< Of the whole launch.
  double further_launch = 0;  ///< For adding up the parts of a split.
};

/// `is_resident` says, by buffer, which are in shared memory.
StageCost cost_of(const Stage& stage, const StagePlan& plan, const std::vector<TensorInfo>& buffers,
                  const std::vector<bool>& is_resident, const Target& target);

/// The cycles for a launch of these stages; infinite if it does not fit comfortably.
double launch_cycles(const std::vector<StageCost>& stages, int64_t resident_bytes,
                     const Target& target);

}  // namespace tuneyard::gpu
