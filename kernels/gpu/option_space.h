// A GPU's knobs: the one place that names them and says when each has an effect.
#pragma once

#include "kernels/gpu/lowered.h"
#include "kernels/gpu/schedule.h"

namespace tuneyard::gpu {

/// `lowered` must outlive it.
KnobSpace<Schedule> option_space(const Lowered& lowered);

}  // namespace tuneyard::gpu
