// What the stores hold: options and times, never code.
#pragma once

#include <string>
#include <string_view>

#include "cache/key.h"
#include "protocol/job.h"

namespace tuneyard {

struct WinnerRecord {
  Key key;
  Winner winner;
  // What all searches for the key have spent together.
  int64_t spent_trials = 0;
  double spent_seconds = 0;
  bool exhausted = false;  ///< The search ran out of candidates.
  int64_t unix_milliseconds = 0;

  /// Whether a search within `budget` would add nothing.
  bool satisfies(const Budget& budget) const {
    return exhausted || spent_trials >= budget.trials || spent_seconds >= budget.seconds;
  }
};

struct TrialRecord {
  Options options;
  Measurement measurement;
  bool confirmation = false;  ///< It was timed as a finalist.
  int64_t unix_milliseconds = 0;
  double yardstick_seconds = 0;  ///< The default schedule's time just then; 0 if it was not taken.
};

std::string encode(const WinnerRecord& record);
std::string encode(const TrialRecord& record);

/// These throw Error for a damaged or senseless record.
WinnerRecord decode_winner(std::string_view bytes);
TrialRecord decode_trial(std::string_view bytes);

}  // namespace tuneyard
