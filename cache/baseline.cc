#include "cache/baseline.h"

namespace tuneyard {

Comparison compare(const Baseline& baseline, const Winner& now, double tolerance) {
  using Verdict = Comparison::Verdict;
  // Beyond this, the middle halves of the two sets of samples would not overlap.
  const double allowance = std::max(tolerance, (baseline.spread + now.spread) / 2);
  const double ratio = baseline.seconds > 0 ? now.seconds / baseline.seconds : 1;
  if (now.provisional) {
    // A rough time can be off by this much, and is never a reason to lower the baseline.
    const double rough = std::max(allowance, 1.0);
    return {ratio > 1 + rough ? Verdict::Regressed : Verdict::None, now.seconds, rough};
  }
  Verdict verdict = Verdict::Steady;
  if (ratio > 1 + allowance) verdict = Verdict::Regressed;
  if (ratio * (1 + allowance) < 1) verdict = Verdict::Improved;
  return {verdict, now.seconds, allowance};
}

Baseline better_of(const Baseline& a, const Baseline& b) {
  return b.seconds > 0 && (a.seconds == 0 || b.seconds < a.seconds) ? b : a;
}

Baseline first_or(const Baseline& baseline, const Winner& now) {
  return baseline.seconds == 0 && now.confirmed ? Baseline{now.seconds, now.spread} : baseline;
}

}  // namespace tuneyard
