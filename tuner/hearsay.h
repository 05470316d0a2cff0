// What searches for like workloads, or on other hardware, suggest about a space.
#pragma once

#include <list>
#include <vector>

#include "tuner/evidence.h"

namespace tuneyard {

class Hearsay {
 public:
  /// `space` must outlive it.
  explicit Hearsay(const Space& space) : space_(space) {}

  /// One search's results. Of several for one point, the last holds. They are ignored if none ran.
  void add(const std::vector<Observation>& related);

  bool is_empty() const { return sources_.empty(); }
  /// On the scale of `Evidence::Scale`; 0 if there is no source.
  double rumour_of(const Point& point) const;
  /// Of each source, the fastest point, and the fastest few.
  const std::vector<Point>& winners() const { return winners_; }
  const std::vector<Point>& favourites() const { return favourites_; }

 private:
  struct Source {
    Evidence evidence;
    Evidence::Scale scale;
    GaussianProcess model;
  };

  const Space& space_;
  std::list<Source> sources_;
  std::vector<Point> winners_;
  std::vector<Point> favourites_;
};

}  // namespace tuneyard
