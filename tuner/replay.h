// Searches a space whose every point has been measured before, to judge a strategy without a
// device.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "tuner/strategy.h"

namespace tuneyard {

class RecordedSpace {
 public:
  struct Row {
    std::vector<OptionValue> values;
    std::optional<double> seconds;  ///< None if it failed.
  };

  /// `rows` are the legal points, and the first is the default. Throws InputError if none of them
  /// ran, or one is there twice.
  RecordedSpace(const std::vector<std::string>& names, const std::vector<Row>& rows);
  RecordedSpace(const RecordedSpace&) = delete;
  RecordedSpace& operator=(const RecordedSpace&) = delete;

  const Space& space() const { return space_; }
  std::optional<double> seconds_at(const Point& point) const { return times_.at(point); }
  const std::map<Point, std::optional<double>>& times() const { return times_; }
  double optimum_seconds() const { return optimum_; }

  /// Its results at those points that `other` has too.
  std::vector<Observation> observations_in(const Space& other) const;

 private:
  Space space_;
  std::map<Point, std::optional<double>> times_;
  double optimum_ = 0;
};

struct ReplaySettings {
  std::string strategy;
  uint64_t seed = 0;
  int64_t trials = 0;
  int in_flight = 1;  ///< A trial's result is known only once this many are out.
};

struct Replayed {
  int64_t trials = 0;
  int64_t failures = 0;
  Observation best;  ///< With no time if all failed.
  bool has_converged = false;
};

/// `related` is as for `Strategy::borrow`.
Replayed replay(const RecordedSpace& recorded, const ReplaySettings& settings,
                const std::vector<Observation>& related = {});

}  // namespace tuneyard
