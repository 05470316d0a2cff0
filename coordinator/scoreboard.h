// What is known of the candidates for one key, from this search and earlier ones.
//
// A machine's speed drifts, by a factor of two on a shared host. So candidates are ranked by a
// score: their time over the yardstick's just then, times the yardstick's first time. Users are
// shown only times as they were measured.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "cache/records.h"
#include "tuner/ranking.h"

namespace tuneyard {

class Scoreboard {
 public:
  /// Replaces what was known of its options, unless it is a failure that was not their fault.
  void add(const TrialRecord& record);

  int64_t tried() const { return std::ssize(results_); }
  /// Null if it has not been tried.
  const Measurement* find(const Options& options) const;
  std::optional<double> score(const Options& options) const;
  /// 0 if it has not run.
  double measured_seconds(const Options& options) const;

  /// The scores of those that ran, lowest first.
  std::vector<Finalist> ranking() const;
  /// Empty and 0 if none has run.
  Options best() const { return ranked_.empty() ? Options() : ranked_.begin()->second; }
  double best_seconds() const { return ranked_.empty() ? 0 : ranked_.begin()->first; }

 private:
  struct Result {
    Measurement measurement;
    std::optional<double> score;
  };

  std::map<Options, Result> results_;
  std::set<std::pair<double, Options>> ranked_;
  double first_yardstick_ = 0;
};

}  // namespace tuneyard
