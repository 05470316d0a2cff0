// Checks and times one set of options: a stored winner's, to compare it with its baseline, or a
// user's, to pin them.
#pragma once

#include "coordinator/task.h"

namespace tuneyard {

class Retiming final : public Task {
 public:
  /// Unless the request is for a pin, it must have an audit, and there must be a winner.
  Retiming(Context& context, Spec given);

 private:
  Candidate candidate_at(const Point& point) const override;
  void prepare(Assignment& assignment, Trial& trial) const override;
  void conclude(const Assignment& assignment, const std::vector<Measurement>& results,
                double yardstick_seconds) override;

  bool pins() const { return spec().request.mode == JobRequest::Mode::Pin; }
  bool needs_witness(const std::vector<Measurement>& results) const override;
  Comparison compared(const Winner& winner) const;
  bool has_right_to(std::string_view act);
  /// A stored winner with this candidate is no longer fresh, and if it was wrong, no longer served.
  void fail(const Candidate& candidate, Failure failure, const std::string& detail);
  void pin(const Winner& winner);
  void judge(const Winner& winner, Comparison comparison);

  std::vector<Winner> timings_;
  bool has_waited_ = false;  // For a busy device, with one more timing.
};

}  // namespace tuneyard
