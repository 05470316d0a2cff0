// Plays a program through with the times that its plan gives, and runs nothing.
#pragma once

#include <vector>

#include "executor/plan/program.h"

namespace tuneyard::plan {

struct Simulation {
  struct Event {
    double start = 0;
    double end = 0;
    Cost cost;
  };

  std::vector<Event> events;        ///< By step, for a request that has the machine to itself.
  double latency = 0;               ///< Of that request.
  double interval = 0;              ///< Between the ends of requests, with some in flight.
  std::vector<int64_t> peak_bytes;  ///< By place.

  int64_t total_bytes() const;
};

/// A step starts when its queue is free and what it waits for has ended. A transfer takes its GPU's
/// copy queue, and with it the link.
Simulation simulate(const Program& program, const PlanConfig& config);

/// The time of one transfer.
double seconds_over(const TransferCost& link, int64_t bytes);

}  // namespace tuneyard::plan
