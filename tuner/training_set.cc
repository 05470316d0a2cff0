#include "tuner/training_set.h"

#include <algorithm>
#include <cmath>

#include "support/numbers.h"

namespace tuneyard {
namespace {

/// The share of the times that are told apart. How slow the others are would only distract.
constexpr double kTopShare = 0.6;

// For each source of a prior.
constexpr int kMostPerSource = 128;
constexpr int kFavourites = 40;
constexpr int kSourceSteps = 10;

double speed_of(double seconds) { return -std::log(seconds); }

}  // namespace

void TrainingSet::add(const Point& point, std::optional<double> seconds) {
  const auto [entry, is_new] = times_.try_emplace(point);
  if (is_new) order_.push_back(&entry->first);
  if (entry->second) ranked_.erase({*entry->second, point});
  entry->second = seconds;
  if (seconds) ranked_.emplace(*seconds, point);
}

std::vector<Point> TrainingSet::leaders(int count) const {
  std::vector<Point> points;
  for (auto each = ranked_.begin(); each != ranked_.end() && count_of(points) < count; ++each)
    points.push_back(each->second);
  return points;
}

double TrainingSet::best_seconds() const {
  return ranked_.empty() ? INFINITY : ranked_.begin()->first;
}

const std::optional<double>* TrainingSet::find(const Point& point) const {
  const auto found = times_.find(point);
  return found == times_.end() ? nullptr : &found->second;
}

TrainingSet::Scale::Scale(const TrainingSet& training) {
  const auto& ranked = training.ranked_;
  if (ranked.empty()) return;
  const int place = static_cast<int>(kTopShare * training.count());
  // With more failures than that, any time must still be better than none.
  floor_ = place < count_of(ranked) ? speed_of(std::next(ranked.begin(), place)->first)
                                    : speed_of(2 * ranked.rbegin()->first);
  double sum = 0;
  double squares = 0;
  for (const auto& [seconds, point] : ranked) {
    const double value = (*this)(seconds);
    if (value == 0) break;
    sum += value;
    squares += value * value;
  }
  mean_ = sum / training.count();
  constexpr double kLeastVariance = 1e-6;
  deviation_ = std::sqrt(std::max(squares / training.count() - mean_ * mean_, kLeastVariance));
}

double TrainingSet::Scale::operator()(std::optional<double> seconds) const {
  return (std::max(seconds ? speed_of(*seconds) - floor_ : 0, 0.0) - mean_) / deviation_;
}

std::vector<Observation> TrainingSet::selection(int most) const {
  std::map<Point, std::optional<double>> chosen;
  const auto choose = [&](const Point& point) { chosen.emplace(point, times_.at(point)); };
  if (count() <= most) {
    chosen = times_;
  } else {
    std::ranges::for_each(leaders(most / 3), choose);
    for (int i = 0; i < most / 3; ++i) choose(*order_[count() - 1 - i]);
    const int room = most - count_of(chosen);
    for (int i = 0; i < room; ++i) choose(*order_[int64_t{i} * count() / room]);
  }
  std::vector<Observation> observations;
  observations.reserve(chosen.size());
  for (const auto& [point, seconds] : chosen) observations.push_back({point, seconds});
  return observations;
}

void Prior::add(const std::vector<Observation>& related) {
  TrainingSet training;
  for (const Observation& each : related) training.add(each.point, each.seconds);
  const std::vector<Point> fastest = training.leaders(kFavourites);
  if (fastest.empty()) return;
  winners_.push_back(fastest[0]);
  favourites_.insert(favourites_.end(), fastest.begin(), fastest.end());
  const TrainingSet::Scale scale(training);
  std::vector<GaussianProcess::Example> examples;
  for (Observation& each : training.selection(kMostPerSource))
    examples.push_back({{std::move(each.point)}, scale(each.seconds)});
  sources_.push_back({std::move(training), scale, GaussianProcess(space_)});
  sources_.back().model.fit(examples, kSourceSteps);
}

double Prior::predict(const Point& point) const {
  double sum = 0;
  for (const Source& source : sources_) {
    const std::optional<double>* known = source.training.find(point);
    sum += known != nullptr ? source.scale(*known) : source.model.mean_at({point});
  }
  return sources_.empty() ? 0 : sum / count_of(sources_);
}

}  // namespace tuneyard
