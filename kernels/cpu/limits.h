// What a stage's schedule may take: registers, code and memory.
#pragma once

#include <vector>

#include "kernels/cpu/schedule.h"

namespace tuneyard::cpu {

/// Whether the stage's unrolled body is small enough to compile quickly.
bool compiles_quickly(const Stage& stage, const StageSchedule& schedule,
                      const std::vector<TensorInfo>& buffers);

/// The registers that the stage's tile takes.
int64_t registers_used(const Stage& stage, const StageSchedule& schedule);

/// The most that one thread holds of a packed operand.
int64_t packed_bytes(const Stage& stage, const StageSchedule& schedule, int operand);

inline constexpr int64_t kMaxPackedBytes = int64_t{64} << 20;

}  // namespace tuneyard::cpu
