#include "coordinator/race.h"

#include <algorithm>

namespace tuneyard {
namespace {

class PlanList final : public Mapper {
 public:
  explicit PlanList(const std::vector<plan::Plan>& plans) {
    Parameter& parameter = space_.parameters.emplace_back();
    for (const plan::Plan& each : plans) {
      const Options options = plan::as_options(each);
      parameter.name = options.begin()->first;
      parameter.values.push_back(options.begin()->second);
    }
  }

  const Space& space() const override { return space_; }
  std::string generate(const Point& /*point*/) const override { bug("a plan has no one source"); }

 private:
  Space space_{.naive = {0}, .suggestions = {{0}}};
};

}  // namespace

std::shared_ptr<const Mapper> mapper_of(const std::vector<plan::Plan>& plans) {
  return std::make_shared<PlanList>(plans);
}

Race::Race(Context& context, Brief given, double seconds, bool is_final)
    : Task(context, std::move(given)), seconds_(seconds), is_final_(is_final) {
  std::vector<Point> points(space().parameters[0].values.size());
  for (int i = 0; i < count_of(points); ++i) points[i] = {i};
  // Only times from one race can be compared, since a machine's speed drifts.
  std::map<uint64_t, std::map<Options, Measurement>> earlier;
  if (brief().request.mode != JobRequest::Mode::Retune) {
    context.store.visit_trials(id(), [&](TrialRecord trial) {
      const Measurement& result = trial.measurement;
      if (trial.counted && !is_circumstantial(result.failure) && !result.is_rough &&
          result.seconds().value_or(brief().least_seconds) >= brief().least_seconds)
        earlier[trial.task][trial.options] = std::move(trial.measurement);
    });
  }
  for (auto& [task, known] : earlier) {
    std::vector<Measurement> found;
    for (const Point& point : points) {
      if (auto entry = known.extract(space().options_at(point)))
        found.push_back(std::move(entry.mapped()));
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

void Race::prepare(Assignment& /*assignment*/, Trial& trial) const {
  trial.confirm_seconds = seconds_;
}

void Race::conclude(const Assignment& /*assignment*/, const std::vector<Measurement>& results,
                    double /*yardstick_seconds*/) {
  results_ = results;
  Answer answer{.hardware = brief().key.hardware, .trials = std::ssize(results)};
  for (const Measurement& each : results) {
    if (each.failure != Failure::None) ++answer.failures[each.failure];
    if (const auto seconds = each.seconds())
      answer.winner.seconds =
          std::min(*seconds, answer.winner.seconds > 0 ? answer.winner.seconds : *seconds);
  }
  finish(std::move(answer));
}

}  // namespace tuneyard
