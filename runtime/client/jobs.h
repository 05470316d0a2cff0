// Jobs, through the coordinator that was named or else the local one. All of these throw InputError
// for a bad request, and Error if the coordinator cannot be reached or cannot serve it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cache/records.h"
#include "protocol/messages.h"
#include "runtime/client/settings.h"

namespace tuneyard {

struct JobObserver {
  std::function<void(const message::Progress&)> on_progress;
  /// A descriptor that turns readable to end the job early, with the best so far.
  int interrupt = -1;
  /// The same for a caller that has no descriptor. It is asked several times a second.
  std::function<bool()> should_stop;
};

/// An answer for each hardware class. If no coordinator is named and the cache has them all,
/// nothing is started. A job outlasts a restart of the coordinator, and the death of this process.
std::vector<Answer> run_job(const ClientSettings& settings, const JobRequest& request,
                            const JobObserver& observer = {});

/// Returns the job's number once it is on the coordinator's disk.
uint64_t detach_job(const ClientSettings& settings, JobRequest request);

/// Both return the job with its outcome.
JobRecord wait_for_job(const ClientSettings& settings, uint64_t number,
                       const std::function<void(const message::Progress&)>& on_progress);
JobRecord cancel_job(const ClientSettings& settings, uint64_t number);

/// Throws the outcome's error, if it has no answers.
std::vector<Answer> answers_of(Outcome outcome);

std::vector<JobSummary> list_jobs(const ClientSettings& settings);
std::vector<DeviceStatus> list_devices(const ClientSettings& settings);

/// How a job is going, for people.
struct ProgressText {
  std::vector<std::string> parts;  ///< For each hardware class, and for what it is waiting for.
  bool has_news = false;           ///< It is worth a line that stays.

  /// `seconds` have passed since the job was submitted.
  ProgressText(const message::Progress& progress, double seconds);
};

}  // namespace tuneyard
