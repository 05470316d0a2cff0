#pragma once

#include <vector>

#include "kernels/gpu/lowered.h"
#include "kernels/gpu/schedule.h"

namespace tuneyard::gpu {

/// Schedules that the cost model expects to be fast, the default first.
std::vector<Schedule> suggest_schedules(const Lowered& lowered);

}  // namespace tuneyard::gpu
