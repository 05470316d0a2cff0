// What is known of the candidates for one key, from this search and earlier ones.
//
// A machine's speed drifts, by a factor of two on a shared host. So candidates are ranked by a
// score: their time over the yardstick's just then, times the yardstick's first time. Users are
// shown only times as they were measured.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "cache/records.h"

namespace tuneyard {

/// What ranking needs of a trial.
struct Reading {
  Failure failure = Failure::None;
  double seconds = 0;  ///< For `TooSlow`, when it was cut off.
  double spread = 0;
  double yardstick_seconds = 0;
  double ranked_seconds = seconds;

  static Reading of(const Measurement& measurement, double yardstick_seconds = 0);
};

class Scoreboard {
 public:
  /// Replaces what was known of the point, unless it is a failure that was not the point's fault.
  void add(const Point& point, const Reading& reading);

  /// Forgets its time, if it has one.
  void disbelieve(const Point& point);

  int64_t tried() const { return std::ssize(results_); }
  /// Null if it has not been tried.
  const Reading* find(const Point& point) const;
  std::optional<double> score(const Point& point) const;
  /// 0 if it has not run.
  double measured_seconds(const Point& point) const;

  /// Those that ran, by score.
  const std::set<std::pair<double, Point>>& ranking() const { return ranked_; }
  /// Empty and 0 if none has run.
  Point best() const { return ranked_.empty() ? Point() : ranked_.begin()->second; }
  double best_seconds() const { return ranked_.empty() ? 0 : ranked_.begin()->first; }

 private:
  struct Result {
    Reading reading;
    std::optional<double> score;
  };

  std::map<Point, Result> results_;
  std::set<std::pair<double, Point>> ranked_;
  double first_yardstick_ = 0;
};

}  // namespace tuneyard
