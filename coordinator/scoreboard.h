// What is known of the candidates for one key, from this search and earlier ones.
//
// A machine's speed drifts, by a factor of two on a shared host. So candidates are ranked by a
// score: their time over the yardstick's just then, times the yardstick's first time. Users are
// shown only times as they were measured.
#pragma once

#include <optional>
#include <unordered_map>

#include "cache/records.h"

namespace tuneyard {

/// What ranking needs of a trial.
struct Reading {
  Failure failure = Failure::None;
  double seconds = 0;  ///< For `TooSlow`, when it was cut off.
  double spread = 0;
  double yardstick_seconds = 0;
  double ranked_seconds = seconds;
  uint64_t screener = 0;  ///< The worker, if this time rests on its word alone.

  static Reading of(const Measurement& measurement, double yardstick_seconds = 0);
};

class Scoreboard {
 public:
  /// Replaces what was known of the point, unless it is a failure that was not the point's fault.
  void add(const Point& point, const Reading& reading);

  /// Forgets the times that have that `screener`.
  void disbelieve(uint64_t worker);

  int64_t tried() const { return std::ssize(results_); }
  /// Null if it has not been tried.
  const Reading* find(const Point& point) const;
  std::optional<double> score(const Point& point) const;
  /// 0 if it has not run.
  double measured_seconds(const Point& point) const;

  /// Those that ran, by score. They last until the next change.
  std::vector<std::tuple<double, const Point*>> ranking() const;
  /// Empty and 0 if none has run.
  const Point& best() const { return best_.second; }
  double best_seconds() const { return best_.first; }

 private:
  struct Result {
    Reading reading;
    std::optional<double> score;
  };

  void consider(const Point& point, const Result& result);
  void find_best();

  std::unordered_map<Point, Result, PointHash> results_;
  std::pair<double, Point> best_;
  double first_yardstick_ = 0;
};

}  // namespace tuneyard
