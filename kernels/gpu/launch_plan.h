// The tile program for a GPU's schedule, with a plan for each of its operations.
#pragma once

#include <vector>

#include "kernels/gpu/plan.h"

namespace tuneyard::gpu {

struct LaunchPlan {
  StageSchedule lead;             ///< Has the launch's options.
  std::vector<StagePlan> stages;  ///< As `tile::operations_in` lists them.
  int64_t resident_bytes = 0;     ///< Of its locals, which are in shared memory.

  /// Whole warps, and enough for each operation.
  int64_t threads(const Target& target) const;
  int64_t shared_bytes() const;
};

struct ProgramPlan {
  tile::Program program;
  std::vector<LaunchPlan> launches;
};

ProgramPlan plan_program(const Lowered& lowered, const Schedule& schedule);

/// Keeps what passes between joined stages in shared memory, as far as that has room to spare. The
/// rest goes through global memory, which a barrier orders within a block too.
void keep_in_shared_memory(tile::Program& program, const Target& target);
int64_t resident_bytes(const tile::Program& program, const tile::Launch& launch);

/// For an operation that has no options, and covers `tile` with about so many threads.
StageSchedule plain_schedule(const Stage& stage, const std::vector<TensorInfo>& buffers,
                             const Shape& tile, int64_t threads);

}  // namespace tuneyard::gpu
