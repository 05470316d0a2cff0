// Whether a winner is as fast as it was.
#pragma once

#include "cache/records.h"

namespace tuneyard {

/// Steady, improved or regressed; steady too if there is no baseline. A provisional time gets no
/// verdict, unless it has plainly regressed.
Comparison compare(const Baseline& baseline, const Winner& now, double tolerance);

/// The lower, of those that are set.
Baseline better_of(const Baseline& a, const Baseline& b);

/// A confirmed winner's time, if there is no baseline yet. Only an audit moves one.
Baseline first_or(const Baseline& baseline, const Winner& now);

}  // namespace tuneyard
