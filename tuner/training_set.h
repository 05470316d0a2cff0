// What a search's model learns from: its own times, and those of related searches.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "tuner/gaussian_process.h"
#include "tuner/strategy.h"

namespace tuneyard {

/// Measured times as a model wants them: few, and on a scale where only the good ones differ.
class TrainingSet {
 public:
  TrainingSet() = default;
  TrainingSet(TrainingSet&&) = default;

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
    explicit Scale(const TrainingSet& training);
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

/// What searches for like workloads, or on other hardware, suggest about a space.
class Prior {
 public:
  /// `space` must outlive it.
  explicit Prior(const Space& space) : space_(space) {}

  /// One search's results. Of several for one point, the last holds. They are ignored if none ran.
  void add(const std::vector<Observation>& related);

  bool is_empty() const { return sources_.empty(); }
  /// On the scale of `TrainingSet::Scale`; 0 if there is no source.
  double predict(const Point& point) const;
  /// Of each source, the fastest point, and the fastest few.
  const std::vector<Point>& winners() const { return winners_; }
  const std::vector<Point>& favourites() const { return favourites_; }

 private:
  struct Source {
    TrainingSet training;
    TrainingSet::Scale scale;
    GaussianProcess model;
  };

  const Space& space_;
  std::list<Source> sources_;
  std::vector<Point> winners_;
  std::vector<Point> favourites_;
};

}  // namespace tuneyard
