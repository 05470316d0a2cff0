// What no device can do, so that a broken worker's times are not believed.
#pragma once

#include "ir/workload.h"
#include "kernels/hardware.h"

namespace tuneyard {

/// No call can be shorter. It counts only work that no schedule can avoid, at rates several times
/// those of any device, so a true time is never refused.
double least_seconds(const Analysis& analysis, const HardwareClass& hardware);

}  // namespace tuneyard
