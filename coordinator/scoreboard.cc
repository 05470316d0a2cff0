#include "coordinator/scoreboard.h"

namespace tuneyard {

void Scoreboard::add(const TrialRecord& record) {
  if (is_circumstantial(record.measurement.failure)) return;
  Result& known = results_[record.options];
  if (known.score) ranked_.erase({*known.score, record.options});
  known = {record.measurement, record.measurement.seconds()};
  if (!known.score) return;
  if (record.yardstick_seconds > 0) {
    if (first_yardstick_ == 0) first_yardstick_ = record.yardstick_seconds;
    *known.score *= first_yardstick_ / record.yardstick_seconds;
  }
  ranked_.emplace(*known.score, record.options);
}

const Measurement* Scoreboard::find(const Options& options) const {
  const auto found = results_.find(options);
  return found == results_.end() ? nullptr : &found->second.measurement;
}

std::optional<double> Scoreboard::score(const Options& options) const {
  const auto found = results_.find(options);
  return found == results_.end() ? std::nullopt : found->second.score;
}

double Scoreboard::measured_seconds(const Options& options) const {
  const Measurement* known = find(options);
  return known == nullptr ? 0 : known->seconds().value_or(0);
}

std::vector<Finalist> Scoreboard::ranking() const {
  std::vector<Finalist> all;
  all.reserve(ranked_.size());
  for (const auto& [score, options] : ranked_) all.push_back({options, score});
  return all;
}

}  // namespace tuneyard
