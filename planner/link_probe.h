#pragma once

#include <array>

#include "executor/plan/plan.h"
#include "ir/analysis.h"

namespace tuneyard::plan {

/// Graphs whose times show what a transfer to a GPU costs. Each uploads a tensor, one small and one
/// large, negates an element of it there, and downloads that. Downloads are taken to be as fast.
struct LinkProbe {
  explicit LinkProbe(const Place& gpu);

  /// The usual estimate, until both have a time.
  TransferCost link() const;

  std::array<Workload, 2> workloads;
  Plan plan;
  std::array<double, 2> seconds{};
};

}  // namespace tuneyard::plan
