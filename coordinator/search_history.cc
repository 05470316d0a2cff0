// How a search begins: with what the store has of its key, and of others.
#include <algorithm>
#include <set>

#include "cache/baseline.h"
#include "coordinator/search.h"
#include "coordinator/warm_start.h"

namespace tuneyard {

void Search::load_history() {
  const auto history = std::make_shared<std::vector<StoredTrial>>();
  const auto setup = std::make_shared<Proposer::Setup>(
      Proposer::Setup{spec().request.strategy, spec().request.seed});
  const std::string hardware = spec().key.hardware.id();
  const double now = context().clock.now();
  std::erase_if(context().experiences,
                [&](const auto& each) { return now >= each.second.expires_at; });
  const auto recent = context().experiences.find(hardware);
  const bool has_use = space().suggestions.size() > 1;
  const bool reads_experience = has_use && recent == context().experiences.end();
  if (has_use && !reads_experience) setup->experience = recent->second.experience;
  in_background(
      [&reader = context().store, key = spec().key, space = spec().space, number = spec().number,
       least = spec().least_seconds, history, setup, reads_experience] {
        setup->related = related_searches(reader, key, *space);
        if (reads_experience) setup->experience = experience_of_others(reader, key);
        reader.visit_trials(key, [&](TrialRecord trial) {
          const bool is_own = trial.task == number;
          if (!trial.counted || trial.measurement.seconds().value_or(least) < least) return;
          if (auto point = space->try_point_of(trial.candidate.options)) {
            history->push_back({std::move(*point),
                                Reading::of(trial.measurement, trial.yardstick_seconds),
                                is_own ? std::move(trial.measurement.detail) : "", is_own,
                                trial.confirmation, trial.spent_seconds, trial.task});
          }
        });
      },
      [this, history, setup, reads_experience, hardware, now] {
        constexpr double kFreshSeconds = 10;
        if (reads_experience && !setup->experience.tallies.empty())
          context().experiences[hardware] = {setup->experience, now + kFreshSeconds};
        proposer_.emplace(context(), *this, std::move(*setup));
        remember(*history);
      });
}

void Search::remember(const std::vector<StoredTrial>& history) {
  const bool retunes = spec().request.mode == JobRequest::Mode::Retune;
  std::set<uint64_t> fruitful;
  for (const StoredTrial& each : history) {
    if (each.reading.failure == Failure::None) fruitful.insert(each.task);
  }
  for (const StoredTrial& each : history) {
    // Another search's failure may have been the fault of the machine or of the inputs, unless it
    // was a user's own code that failed where other configurations did not. And what was right once
    // and wrong later is not to be trusted again.
    const Failure failure = each.reading.failure;
    const bool is_its_own_fault = space().is_fallible() && !retunes &&
                                  !is_circumstantial(failure) && fruitful.contains(each.task);
    const bool has_turned_wrong = failure == Failure::WrongResult && scores_.score(each.point);
    if (each.is_own || !(is_verdict(failure) || is_its_own_fault || has_turned_wrong)) continue;
    scores_.add(each.point, each.reading);
    tell(each.point, failure);
  }
  // A space that has changed gets the budget anew, or its new values might never be tried.
  const auto& stored = spec().earlier.record;
  const bool has_changed = stored && stored->edition != space().edition;
  if (!retunes && !has_changed && scores_.best_seconds() > 0) {
    left_.trials -= scores_.tried();
    left_.seconds -= earlier_seconds();
  }
  for (const StoredTrial& each : history) {
    if (!each.is_own) continue;
    take_in(each.point, each.reading, each.detail, each.confirms);
    set_spent_seconds(std::max(spent_seconds(), each.spent_seconds));
  }
  if (stored && stored->task == spec().number && stored->winner.is_complete()) {
    Answer answer = answer_with(stored->winner, "");
    if (const auto& audit = spec().request.audit)
      answer.comparison = compare(stored->baseline, stored->winner, audit->tolerance);
    finish(std::move(answer));
    return;
  }
  const Point start = space().adapt(spec().request.options);
  for (const Point& point : {space().default_point(), incumbent_, start, naive_}) {
    // One whose workers were all lost has no score, but has had its turn.
    const bool has_counted = std::ranges::any_of(
        history, [&](const StoredTrial& each) { return each.is_own && each.point == point; });
    if (has_counted || scores_.find(point) != nullptr || ready_->contains(point)) continue;
    ready_->add(space(), point);
    feedback_.taken.push_back(point);
  }
  // With its trials at hand, nothing needs screening.
  if (only_retimes_) left_.trials = measured_ + (scores_.score(incumbent_) ? 0 : ready_->size());
}

}  // namespace tuneyard
