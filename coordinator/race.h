// Checks the candidates that a planner names, and times them in turns.
#pragma once

#include <vector>

#include "coordinator/task.h"

namespace tuneyard {

class Race final : public Task {
 public:
  /// Unless its request is to retune, stored results that cover every candidate end it at once, so
  /// parts are shared between workloads, and a restart loses none.
  Race(Context& context, Spec given, std::vector<Candidate> candidates, bool is_final);

  /// By candidate, once it has ended with no error.
  const std::vector<Measurement>& results() const { return results_; }

 private:
  /// Its points are positions among the candidates.
  Candidate candidate_at(const Point& point) const override { return candidates_[point[0]]; }
  void prepare(Assignment& /*assignment*/, Trial& trial) const override {
    trial.confirm_seconds = spec().request.budget.seconds;
  }
  void conclude(const Assignment& assignment, const std::vector<Measurement>& results,
                double yardstick_seconds) override;
  bool needs_witness(const std::vector<Measurement>& /*results*/) const override {
    return is_final_;
  }

  std::vector<Candidate> candidates_;
  bool is_final_;  // Its times choose a winner.
  std::vector<Measurement> results_;
};

}  // namespace tuneyard
