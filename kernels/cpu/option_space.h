// The CPU's knobs: the one place that names them, lists their values and constrains them.
#pragma once

#include "kernels/cpu/schedule.h"
#include "kernels/cpu/target.h"

namespace tuneyard::cpu {

/// `fusion` and `target` must outlive it.
KnobSpace<Schedule> option_space(const Fusion& fusion, const Target& target);

}  // namespace tuneyard::cpu
