// Fits the GPUs' cost model to the schedules of a record.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/gpu/cost_model.h"
#include "support/files.h"

namespace tuneyard::bench {

/// One workload's measured schedules, with what the model counts for each.
struct MeasuredWorkload {
  std::string name;
  /// Workloads of one family have the same def, but for its types. They are left out together.
  std::string family;
  gpu::Target target;
  std::vector<std::vector<gpu::LaunchCost>> launches;
  std::vector<double> seconds;
};

/// Leaves out the schedules that failed, or are no longer legal, and workloads with fewer than ten
/// others. Throws InputError.
std::vector<MeasuredWorkload> read_measured_workloads(const Path& folder);

struct FitScore {
  double rank_correlation = 0;  ///< Spearman's, of predicted with measured times.
  double first_choice = 0;      ///< The best time, over that of the one predicted to be best.
};

FitScore score(const MeasuredWorkload& workload, const gpu::CostWeights& weights);

/// From the round figures, to the best mean rank correlation nearby.
gpu::CostWeights fit_weights(std::span<const MeasuredWorkload* const> workloads);

/// By name.
std::span<const std::pair<const char*, double gpu::CostWeights::*>> weight_fields();

}  // namespace tuneyard::bench
