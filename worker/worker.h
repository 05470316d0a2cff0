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
  double drain_seconds = 0;      ///< How long it may take to finish its trials after SIGTERM.
  double idle_seconds = 0;       ///< It ends after this long without a trial; 0 for never.
  bool confines = true;          ///< Or else templates and graphs run as its user.
  bool serves_one_user = false;  ///< Then it confines only those that were imported.
  std::vector<Path> readable;    ///< By them, besides what compilers and drivers need.
  std::vector<Path> secrets;     ///< Never by them.
};

/// Serves a coordinator until `interrupt` is readable or it has been idle, waiting for the
/// coordinator whenever that is away. Throws Error if this machine cannot run trials, or the
/// coordinator refuses it.
void run_worker(const WorkerSettings& settings, int interrupt);

}  // namespace tuneyard
