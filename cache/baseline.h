// Whether a winner is as fast as it was.
#pragma once

#include "cache/records.h"

namespace tuneyard {

/// Steady, improved or regressed; steady too if there is no baseline.
Comparison compare(const Baseline& baseline, const Winner& now, double tolerance);

/// The baseline after `now` has been measured. Noise does not move it, and nothing here raises it.
Baseline carried_over(const Baseline& baseline, const Winner& now, double tolerance);

}  // namespace tuneyard
