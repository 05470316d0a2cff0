// All that is known of a model's plan, as one document, and the views of that for people.
// docs/models.md lists its fields.
#pragma once

#include <map>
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
  std::map<int, double> own_operator_seconds;  ///< By region, as this process has measured them.
};

/// "predicted", "measured" or "cached".
const char* source_of(const plan::Cost& cost, const std::string& origin);

/// `observed` is by step, or empty. It lacks `runs`, `captured` and `is_local`, which only a loaded
/// model has.
Json document(const ReportInput& input, const std::vector<plan::StepTime>& observed);

/// A model's report, as docs/models.md describes it, for a terminal. Each time says whether it was
/// measured, cached or predicted.
std::string explain(const Json& report);

// The steps of a report over time, with a lane for each queue. With `measured`, both show the
// observed run if the report has one, and else the simulation. They say which.

/// In Chrome's trace format, which Perfetto reads too.
std::string trace(const Json& report, bool measured);

/// An HTML page that has no script and loads nothing.
std::string timeline(const Json& report, bool measured);

}  // namespace tuneyard::report
