// Tunes and audits many workloads on many hardware classes. It keeps no state of its own: run
// again, it finds what was done in the cache, and joins the jobs that are still under way.
#pragma once

#include <functional>

#include "runtime/client/settings.h"
#include "runtime/sweep/manifest.h"
#include "tunable/options_json.h"

namespace tuneyard {

/// One case on one hardware class.
struct SweepRow {
  enum class Status : uint8_t {
    New,  ///< It had no baseline, and has one now.
    Steady,
    Improved,
    Accepted,
    Fresh,    ///< It passed so recently that it was not timed again.
    Busy,     ///< It is right, but its device was too busy for its time to be judged.
    Skipped,  ///< There was nothing to run it on, or nothing to time, and that is allowed.
    Regressed,
    Offline,
    Failed,
  };

  std::string name;
  std::string hardware;  ///< A class in words, or what the manifest asked for if there was none.
  Status status = Status::Failed;
  std::string detail;
  Answer answer;  ///< With the trials of all its stages.
  double wall_seconds = 0;

  bool passes() const { return status < Status::Regressed; }
};

std::string_view name_of(SweepRow::Status status);

struct SweepSettings {
  bool accept = false;
  bool retune = false;
  double fresh_seconds = 0;
  int32_t priority = 0;
  /// For hardware that is offline; 0 for the waits that a job has.
  double patience = 0;
  /// A descriptor that turns readable to cancel what is left.
  int interrupt = -1;
  /// With how many rows are complete, and how many there are so far.
  std::function<void(const SweepRow&, int, int)> on_row;
  std::function<void(const std::string&)> on_waiting;
};

/// In the order of the cases. If the coordinator is lost for good, the rows that are left fail with
/// that reason. Throws as `run_job` does if it never answers.
std::vector<SweepRow> run_sweep(const ClientSettings& client, const std::vector<SweepCase>& cases,
                                const SweepSettings& settings);

// A sweep's rows for people, for scripts and for CI systems.

/// As in "3 steady, 1 regressed".
std::string tally_of(const std::vector<SweepRow>& rows);

std::string markdown_report(const std::vector<SweepRow>& rows);
Json json_report(const std::vector<SweepRow>& rows);
std::string junit_report(const std::vector<SweepRow>& rows);

/// How many jobs a sweep runs at a time on a class: one for each device, which keeps it busy while
/// some jobs confirm. In a large class two devices share each, so that winners come steadily.
int most_jobs_for(int devices);

}  // namespace tuneyard
