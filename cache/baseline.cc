#include "cache/baseline.h"

namespace tuneyard {

Comparison compare(const Baseline& baseline, const Winner& now, double tolerance) {
  using Verdict = Comparison::Verdict;
  // Beyond this, the middle halves of the two sets of samples would not overlap.
  const double allowance = std::max(tolerance, (baseline.spread + now.spread) / 2);
  const double ratio = baseline.seconds > 0 ? now.seconds / baseline.seconds : 1;
  Verdict verdict = Verdict::Steady;
  if (ratio > 1 + allowance) verdict = Verdict::Regressed;
  if (ratio * (1 + allowance) < 1) verdict = Verdict::Improved;
  return {verdict, now.seconds, allowance};
}

Baseline carried_over(const Baseline& baseline, const Winner& now, double tolerance) {
  const bool is_better = baseline.seconds == 0 ||
                         compare(baseline, now, tolerance).verdict == Comparison::Verdict::Improved;
  return now.confirmed && is_better ? Baseline{now.seconds, now.spread} : baseline;
}

}  // namespace tuneyard
