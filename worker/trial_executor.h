// Takes the candidates of a trial from options to measurements, on one device.
#pragma once

#include <deque>
#include <future>

#include "tunable/tunable.h"
#include "worker/sandbox.h"

namespace tuneyard {

struct ConfinementPolicy {
  std::optional<Confinement> confinement;
  bool serves_one_user = false;  ///< Then only what was imported is others' code.

  /// Null if `workload` runs as the worker's user.
  const Confinement* of(const Workload& workload) const {
    const bool is_others =
        kind_of(workload).is_users_code && (!serves_one_user || workload.is_imported);
    return confinement && is_others ? &*confinement : nullptr;
  }
};

struct WorkerLimits {
  double compile_seconds = kCompileSeconds;
  double call_seconds = 60;  ///< For one call of a candidate, if the trial sets no cutoff.
  ConfinementPolicy confining;
};

/// For one thread, though the builds that it makes may run on any.
class TrialExecutor {
 public:
  using Build = std::packaged_task<BuildResult()>;

  /// The other arguments are as in a `BuildContext`.
  TrialExecutor(WorkerDevice device, std::string program, Path binaries, WorkerLimits limits);

  /// As `Builder::refresh`, and then `Builder::headers`. Throws if the workload is bad.
  std::string refresh(const Trial& trial);
  /// One for each candidate. Throws if the workload is bad.
  std::vector<Build> builds_for(const Trial& trial, const std::stop_token& stop);
  /// While those run, a GPU's sandbox can start and make the reference of a screening trial.
  Measurement prepare_ahead(const Trial& trial, const std::stop_token& stop);
  /// `built` and `prepared` are what those two gave. It waits for its turn on the device, unless
  /// the trial has a target.
  std::vector<Measurement> measure(const Trial& trial, const std::vector<BuildResult>& built,
                                   const Measurement& prepared, const std::stop_token& stop);
  /// Frees the tensors of a sandbox that can go on without them.
  void pause(const std::stop_token& stop) { sandbox_.release(stop); }
  /// Frees the sandbox's memory, and the device's.
  void rest() { sandbox_.close(); }

 private:
  /// What is kept about a workload from one trial to the next.
  struct Recent {
    Workload workload;
    std::optional<HardwareClass> target;
    std::shared_ptr<Builder> builder;
    /// For each search, the options that were timed, by the fingerprints of their builds.
    std::map<uint64_t, std::map<std::string, Options>> timed;
  };

  bool is_used_by_others(const std::stop_token& stop);
  Recent* find_recent(const Trial& trial);
  Recent& recent(const Trial& trial);
  std::optional<Measurement> reason_to_prune(const Trial& trial,
                                             const std::vector<BuildResult>& built);
  std::vector<Measurement> measure_alone(const Trial& trial,
                                         const std::vector<Executable>& executables,
                                         const std::stop_token& stop);

  BuildContext context_;
  WorkerLimits limits_;
  int64_t idle_percent_;
  Sandbox sandbox_;
  std::deque<Recent> recent_;
};

}  // namespace tuneyard
