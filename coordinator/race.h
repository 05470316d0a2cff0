// Checks plans for one graph against LibTorch, and times them in turns.
#pragma once

#include <vector>

#include "coordinator/task.h"
#include "executor/plan/plan.h"

namespace tuneyard {

/// A mapper whose points are `plans`, in order.
std::shared_ptr<const Mapper> mapper_of(const std::vector<plan::Plan>& plans);

class Race final : public Task {
 public:
  /// The brief's mapper is from `mapper_of`. Unless its request is to retune, stored results that
  /// cover every plan end it at once, so regions are shared between models, and a restart loses
  /// none.
  Race(Context& context, Brief given, double seconds, bool is_final);

  /// By plan, once it has ended with no error.
  const std::vector<Measurement>& results() const { return results_; }

 private:
  void proceed(const Capacity& /*capacity*/) override {}
  void prepare(Assignment& assignment, Trial& trial) const override;
  void conclude(const Assignment& assignment, const std::vector<Measurement>& results,
                double yardstick_seconds) override;
  bool needs_witness(const std::vector<Measurement>& /*results*/) const override {
    return is_final_;
  }

  double seconds_;
  bool is_final_;  // Its times choose a winner.
  std::vector<Measurement> results_;
};

}  // namespace tuneyard
