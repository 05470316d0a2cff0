// A fleet that is too large to run here. The real coordinator, store and proposers run one after
// another, and each piece of work moves the clock of its own simulated core on by the time that it
// took. The coordinator's main thread has one real core, and the workers share another.
#pragma once

#include <optional>
#include <vector>

#include "protocol/job.h"

namespace tuneyard::bench {

struct ProposerCosts {
  double first_round_seconds = 0;
  double proposal_seconds = 0;  ///< In later rounds.
};

struct SimulatedFleet {
  int workers = 0;
  std::vector<Device> devices;  ///< Of each.
  double trial_seconds = 0.1;
  int background_cores = 0;  ///< The coordinator's, besides those of its main thread and of ZeroMQ.
  // For each message: on the coordinator's main thread, on ZeroMQ's, and on the way.
  double socket_seconds = 0;
  double io_seconds = 0;
  double latency_seconds = 0;
  int jobs_at_a_time = 0;
  /// If set, proposers do as little as they can, and are charged this.
  std::optional<ProposerCosts> stand_in;
};

struct SimulatedSweep {
  double seconds = 0;
  int64_t results = 0;
  // From when the first job ends until the last is submitted.
  double middle_seconds = 0;
  int64_t middle_results = 0;
  double main_seconds = 0;   ///< For which the coordinator's main thread was busy.
  double other_seconds = 0;  ///< The same for its other threads together.
  double hurried_share = 0;
  ProposerCosts proposer_costs;  ///< The means.
  std::vector<int64_t> trials;   ///< Of each job, as they ended.
};

/// Throws Error if a job fails.
SimulatedSweep simulate(const SimulatedFleet& fleet, const std::vector<JobRequest>& requests);

}  // namespace tuneyard::bench
