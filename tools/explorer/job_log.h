// What has happened in a job, put together from its record, its trials and its progress.
#pragma once

#include <vector>

#include "tools/explorer/monitor.h"

namespace tuneyard::explorer {

/// A job's search on one hardware class.
struct JobSearch {
  Answer answer;                    ///< So far.
  Key key;                          ///< With no versions.
  std::vector<TrialRecord> trials;  ///< For a model, only those of whole plans.
};

std::vector<JobSearch> searches_of(const JobRecord& job, const CacheReader& reader);

struct LogLine {
  int64_t unix_milliseconds = 0;
  std::string text;
  bool is_fault = false;
  std::string aside;  ///< A trial's options.
};

/// In order of time. `notes` are left out where the trials say the same.
std::vector<LogLine> log_of(const JobRecord& job, const std::vector<JobSearch>& searches,
                            const std::vector<Monitor::Note>& notes);

}  // namespace tuneyard::explorer
