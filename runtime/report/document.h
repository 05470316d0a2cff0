// All that is known of a model's plan, as one document. docs/models.md lists its fields.
#pragma once

#include <string>
#include <vector>

#include "executor/plan/plan_executor.h"
#include "support/json.h"

namespace tuneyard::report {

struct ReportInput {
  const plan::ChosenPlan& chosen;
  const plan::Program& program;  ///< `chosen.plan`, scheduled.
  const plan::PlanConfig& config;
  std::string origin;  ///< Times count as measured if it is "tuned", and else as cached.
  int64_t trials = 0;
};

/// `observed` is by step, or empty. It lacks `runs`, `captured` and `is_local`, which only a loaded
/// model has.
Json document(const ReportInput& input, const std::vector<plan::StepTime>& observed);

}  // namespace tuneyard::report
