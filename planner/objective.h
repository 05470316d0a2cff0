// Orders plans by what a user wants of them.
#pragma once

#include <string>
#include <vector>

#include "executor/plan/config.h"

namespace tuneyard::plan {

/// Lower is better in each.
struct Metrics {
  double latency = 0;
  double interval = 0;
  double bytes = 0;
};

/// Each term is divided by its least among `all` before they are mixed, so 1 is the best possible.
std::vector<double> scores_of(const std::vector<Metrics>& all, const PlanConfig& config);

/// As in "it takes 1.42x as long".
std::string why_behind(const Metrics& loser, const Metrics& winner, const PlanConfig& config);

}  // namespace tuneyard::plan
