// Times for regions that nobody has measured. They are always shown as predicted.
#pragma once

#include "executor/plan/program.h"

namespace tuneyard::plan {

/// From the region's arithmetic and traffic, at rates that are usual for its kind of device.
double estimate_seconds(Lowerings& lowerings, const Region& region, const Place& place);

}  // namespace tuneyard::plan
