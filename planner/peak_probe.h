#pragma once

#include "ir/analysis.h"
#include "planner/plan_space.h"

namespace tuneyard::plan {

/// A product that stays in the cache. Its time shows how fast a kernel can compute on the host.
struct PeakProbe {
  explicit PeakProbe(const Place& host);

  /// Whether the host may run a region that computes as much as the probe.
  static bool is_needed_for(const PlanSpace& space);
  /// Operations a second.
  static double peak_at(double seconds);

  Workload workload;
  Plan plan;
};

/// The share of a variant's time that its products in float32 would not need at the host's `peak`.
/// It is 1 on a GPU, and for a peak of 0.
double headroom_of(const PlanSpace& space, const Decision& decision, const Variant& variant,
                   double peak);

}  // namespace tuneyard::plan
