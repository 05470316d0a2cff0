#include "tuner/replay.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "support/error.h"
#include "support/numbers.h"

namespace tuneyard {

RecordedSpace::RecordedSpace(const std::vector<std::string>& names, const std::vector<Row>& rows)
    : optimum_(INFINITY) {
  for (size_t i = 0; i < names.size(); ++i) {
    std::set<OptionValue> values;
    for (const Row& row : rows) values.insert(row.values[i]);
    space_.parameters.push_back({names[i], {values.begin(), values.end()}});
  }
  for (const Row& row : rows) {
    Point point(names.size());
    for (size_t i = 0; i < point.size(); ++i) {
      const std::vector<OptionValue>& values = space_.parameters[i].values;
      point[i] = static_cast<int>(std::ranges::lower_bound(values, row.values[i]) - values.begin());
    }
    if (times_.empty()) space_.suggestions = {space_.naive = point};
    if (!times_.emplace(point, row.seconds).second)
      throw InputError("it has two rows for {}", to_string(space_.options_at(point)));
    optimum_ = std::min(optimum_, row.seconds.value_or(optimum_));
  }
  if (std::isinf(optimum_)) throw InputError("it has no row with a time");
  space_.constraints = [this](const Point& point) {
    return times_.contains(point) ? std::nullopt : std::optional(Violation{"it has no such row"});
  };
}

std::vector<Observation> RecordedSpace::observations_in(const Space& other) const {
  std::vector<Observation> observations;
  for (const auto& [point, seconds] : times_) {
    if (auto same = other.try_point_of(space_.options_at(point)))
      observations.push_back({std::move(*same), seconds});
  }
  return observations;
}

Replayed replay(const RecordedSpace& recorded, const ReplaySettings& settings,
                const std::vector<Observation>& related) {
  const auto strategy = make_strategy(settings.strategy, recorded.space(), settings.seed);
  strategy->borrow(related);
  strategy->expect(settings.trials);
  Replayed result;
  for (std::deque<Point> out;; out.pop_front()) {
    const int64_t room = std::min<int64_t>(settings.in_flight, settings.trials - result.trials);
    std::ranges::move(strategy->ask(static_cast<int>(room) - count_of(out)),
                      std::back_inserter(out));
    if (out.empty()) break;
    const std::optional<double> seconds = recorded.seconds_at(out.front());
    strategy->tell(out.front(), seconds);
    ++result.trials;
    result.failures += seconds ? 0 : 1;
    if (seconds && *seconds < result.best.seconds.value_or(INFINITY))
      result.best = {out.front(), seconds};
  }
  result.has_converged = strategy->has_converged();
  return result;
}

}  // namespace tuneyard
