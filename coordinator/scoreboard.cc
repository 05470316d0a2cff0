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

void Scoreboard::consider(const Point& point, const Result& result) {
  if (result.score &&
      (best_seconds() == 0 || std::tie(*result.score, point) < std::tie(best_.first, best_.second)))
    best_ = {*result.score, point};
}

void Scoreboard::find_best() {
  best_ = {};
  for (const auto& [point, result] : results_) consider(point, result);
}

void Scoreboard::add(const Point& point, const Reading& reading) {
  if (is_circumstantial(reading.failure)) return;
  Result& known = results_[point] = {reading};
  if (reading.failure == Failure::None) known.score = reading.ranked_seconds;
  if (known.score && reading.yardstick_seconds > 0) {
    if (first_yardstick_ == 0) first_yardstick_ = reading.yardstick_seconds;
    *known.score *= first_yardstick_ / reading.yardstick_seconds;
  }
  if (point == best()) {
    find_best();
  } else {
    consider(point, known);
  }
}

void Scoreboard::disbelieve(uint64_t worker) {
  std::erase_if(results_, [&](const auto& each) {
    return each.second.score && each.second.reading.screener == worker;
  });
  find_best();
}

std::vector<std::tuple<double, const Point*>> Scoreboard::ranking() const {
  std::vector<std::tuple<double, const Point*>> ranked;
  for (const auto& [point, result] : results_) {
    if (result.score) ranked.emplace_back(*result.score, &point);
  }
  std::ranges::sort(
      ranked, {}, [](const auto& each) { return std::tie(std::get<0>(each), *std::get<1>(each)); });
  return ranked;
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
