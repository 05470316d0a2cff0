#include "coordinator/race.h"

#include <algorithm>

#include "support/numbers.h"

namespace tuneyard {

Race::Race(Context& context, Spec given, std::vector<Candidate> candidates, bool is_final)
    : Task(context, std::move(given)), candidates_(std::move(candidates)), is_final_(is_final) {
  std::vector<Point> points(candidates_.size());
  for (int i = 0; i < count_of(points); ++i) points[i] = {i};
  // Only times from one race can be compared, since a machine's speed drifts.
  std::map<uint64_t, std::map<Candidate, Measurement>> earlier;
  if (spec().request.mode != JobRequest::Mode::Retune) {
    context.store.visit_trials(id(), [&](TrialRecord trial) {
      const Measurement& result = trial.measurement;
      if (trial.counted && !is_circumstantial(result.failure) && !result.is_rough &&
          result.seconds().value_or(spec().least_seconds) >= spec().least_seconds)
        earlier[trial.task][trial.candidate] = std::move(trial.measurement);
    });
  }
  for (auto& [task, known] : earlier) {
    std::vector<Measurement> found;
    for (const Candidate& candidate : candidates_) {
      if (auto entry = known.extract(candidate)) found.push_back(std::move(entry.mapped()));
    }
    const auto has_time = [](const Measurement& each) { return each.seconds().has_value(); };
    if (found.size() == points.size() && std::ranges::any_of(found, has_time))
      results_ = std::move(found);
  }
  if (results_.empty()) {
    confirm(std::move(points));
  } else {
    finish({.cached = true});
  }
}

void Race::conclude(const Assignment& /*assignment*/, const std::vector<Measurement>& results,
                    double /*yardstick_seconds*/) {
  results_ = results;
  Answer answer{.hardware = spec().key.hardware, .trials = std::ssize(results)};
  for (const Measurement& each : results) {
    if (each.failure != Failure::None) ++answer.failures[each.failure];
    if (const auto seconds = each.seconds())
      answer.winner.seconds =
          std::min(*seconds, answer.winner.seconds > 0 ? answer.winner.seconds : *seconds);
  }
  finish(std::move(answer));
}

}  // namespace tuneyard
