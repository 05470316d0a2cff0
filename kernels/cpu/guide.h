#pragma once

#include "kernels/cpu/schedule.h"

namespace tuneyard::cpu {

/// What the cost model can tell a search. Both must outlive it.
Guide guide_to(const KnobSpace<Schedule>& options, const Lowered& lowered);

}  // namespace tuneyard::cpu
