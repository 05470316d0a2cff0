// Picks a stage's schedule without measuring, by counting the instructions that each vector axis
// and register tile would need. The counts only have to rank the choices; they are not times.
#pragma once

#include <vector>

#include "kernels/cpu/arrangement.h"

namespace tuneyard::cpu {

/// The few best schedules for each vector axis, cheapest first. The stage runs `limits` at a time
/// along each axis: its extents, or less where it shares tiles with other stages.
std::vector<RankedSchedule> rank_schedules(const Stage& stage,
                                           const std::vector<TensorInfo>& buffers,
                                           const Shape& limits, const Target& target);

}  // namespace tuneyard::cpu
