// Measured times as a model wants them: few enough, and on a scale where only the good ones differ.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "tuner/gaussian_process.h"
#include "tuner/strategy.h"

namespace tuneyard {

class Evidence {
 public:
  Evidence() = default;
  Evidence(Evidence&&) = default;

  /// Replaces what was known of the point.
  void add(const Point& point, std::optional<double> seconds);

  int count() const { return static_cast<int>(order_.size()); }
  /// Up to `count` of those that ran, the fastest first.
  std::vector<Point> leaders(int count) const;
  /// Infinite if none has run.
  double best_seconds() const;

  /// Higher is faster. A failure is worth the same as a slow time.
  class Scale {
   public:
    explicit Scale(const Evidence& evidence);
    double operator()(std::optional<double> seconds) const;

   private:
    double floor_ = 0;
    double mean_ = 0;
    double deviation_ = 1;
  };

  /// Null if it is not known.
  const std::optional<double>* find(const Point& point) const;

  /// At most `most`: the fastest, the latest, and others from all through the search.
  std::vector<Observation> selection(int most) const;

 private:
  std::map<Point, std::optional<double>> times_;
  std::vector<const Point*> order_;  // Of the keys, as they came.
  std::set<std::pair<double, Point>> ranked_;
};

}  // namespace tuneyard
