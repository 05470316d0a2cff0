#include "coordinator/scoreboard.h"

#include <cmath>

#include "support/statistics.h"

namespace tuneyard {

Reading Reading::of(const Measurement& measurement, double yardstick_seconds) {
  const std::vector<double> times = measurement.times();
  if (times.empty())
    return {measurement.failure == Failure::None ? Failure::Disturbed : measurement.failure};
  return {measurement.failure, median(times), relative_spread(times), yardstick_seconds,
          measurement.ranked_seconds()};
}

void Scoreboard::add(const Point& point, const Reading& reading) {
  if (is_circumstantial(reading.failure)) return;
  Result& known = results_[point];
  if (known.score) ranked_.erase({*known.score, point});
  known = {reading};
  if (reading.failure != Failure::None) return;
  known.score = reading.ranked_seconds;
  if (reading.yardstick_seconds > 0) {
    if (first_yardstick_ == 0) first_yardstick_ = reading.yardstick_seconds;
    *known.score *= first_yardstick_ / reading.yardstick_seconds;
  }
  ranked_.emplace(*known.score, point);
}

void Scoreboard::disbelieve(const Point& point) {
  if (const auto believed = score(point)) {
    ranked_.erase({*believed, point});
    results_.erase(point);
  }
}

const Reading* Scoreboard::find(const Point& point) const {
  const auto found = results_.find(point);
  return found == results_.end() ? nullptr : &found->second.reading;
}

std::optional<double> Scoreboard::score(const Point& point) const {
  const auto found = results_.find(point);
  return found == results_.end() ? std::nullopt : found->second.score;
}

double Scoreboard::measured_seconds(const Point& point) const {
  return score(point) ? find(point)->seconds : 0;
}

}  // namespace tuneyard
