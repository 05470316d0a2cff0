// What a client asks for, and what it gets.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "kernels/hardware.h"
#include "protocol/trial.h"
#include "tuner/budget.h"

namespace tuneyard {

struct JobRequest {
  /// Numbered as in messages.capnp.
  enum class Mode : uint8_t {
    Tune,    ///< Any confirmed winner will do; without one, search within the budget.
    Resume,  ///< Search until earlier searches and this one have spent the budget.
    Retune,  ///< Spend the budget on top of what was spent before.
    Query,   ///< Never measure.
  };

  Workload workload;
  std::string device = "all";  ///< See `Device::matches`.
  Timing timing = Timing::Warm;
  Mode mode = Mode::Tune;
  Budget budget = budget_of_level(kDefaultLevel);
  std::string strategy;
  uint64_t seed = 0;

  /// Whether nothing would be measured for it, whatever is stored.
  bool only_looks() const { return mode == Mode::Query || budget.trials == 0; }
};

/// Times are in seconds, and 0 where they were not measured.
struct Winner {
  Options options;
  double seconds = 0;
  /// It was timed in turns with its rivals. A search that was cut short leaves one that was not.
  bool confirmed = false;
  double default_seconds = 0;
  double naive_seconds = 0;
  bool naive_cut_off = false;  ///< The naive schedule takes longer than `naive_seconds`.
};

/// How a search on one hardware class is going.
struct Standing {
  HardwareClass hardware;
  int64_t trials = 0;
  int64_t failures = 0;
  double best_seconds = 0;
  double seconds_left = -1;  ///< An estimate; negative until there is one.
  bool confirming = false;
};

/// The outcome of a job for one hardware class.
struct Answer {
  HardwareClass hardware;
  /// On a miss, the default schedule, with no time.
  Winner winner;
  bool cached = false;
  bool stale = false;  ///< It was measured with another compiler or code generator.
  int64_t trials = 0;  ///< Measured for this job.
  std::map<Failure, int64_t> failures;

  std::string miss;  ///< Why the cache has no winner.
  /// On a miss, the winner of the most similar entry. Its times are of that other workload.
  std::optional<Winner> nearest;

  std::string error;  ///< Why the search has no confirmed winner.
  Options culprit;    ///< A candidate that failed in that way.
};

}  // namespace tuneyard
