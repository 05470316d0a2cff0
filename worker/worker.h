#pragma once

#include <string>
#include <vector>

#include "protocol/keys.h"
#include "worker/device_runner.h"

namespace tuneyard {

struct WorkerSettings {
  std::string coordinator;  ///< Its address.
  std::string device = "all";
  std::vector<std::string> labels;
  Path binaries;
  std::string program;  ///< The tuneyard executable, for sandboxes.
  WorkerLimits limits;
  std::optional<Credentials> credentials;
};

/// Serves a coordinator until `interrupt` is readable, waiting for it whenever it is away. Throws
/// Error if this machine cannot run trials, or the coordinator refuses it.
void run_worker(const WorkerSettings& settings, int interrupt);

}  // namespace tuneyard
