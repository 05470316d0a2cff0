#include "coordinator/warm_start.h"

#include <algorithm>
#include <cmath>

#include "cache/relatives.h"
#include "coordinator/scoreboard.h"
#include "support/numbers.h"

namespace tuneyard {
namespace {

constexpr size_t kMostSearches = 3;
/// Of each. The fastest half of them are kept, and the others evenly.
constexpr size_t kMostResults = 512;

// For experience. They keep its cost the same in a cache of any size.
constexpr size_t kMostWinnersRead = 256;
constexpr int64_t kMostTrialsRead = 4000;

/// With their scores, oldest first.
std::vector<Experience::Trial> trials_of(const CacheReader& reader, const Key& key) {
  std::vector<Options> tried;
  Scoreboard scores;
  reader.visit_trials(key, [&](TrialRecord trial) {
    const Failure failure = trial.measurement.failure;
    if (!trial.counted || trial.confirmation || !is_verdict(failure) ||
        failure == Failure::Duplicate)
      return;
    scores.add({count_of(tried)}, Reading::of(trial.measurement, trial.yardstick_seconds));
    tried.push_back(std::move(trial.candidate.options));
  });
  std::vector<Experience::Trial> trials(tried.size());
  for (int i = 0; i < count_of(tried); ++i) trials[i] = {std::move(tried[i]), scores.score({i})};
  return trials;
}

/// By score, with the failures last.
std::vector<std::pair<double, Options>> results_of(const CacheReader& reader, const Key& key) {
  std::vector<std::pair<double, Options>> results;
  for (auto& [options, score] : trials_of(reader, key))
    results.emplace_back(score.value_or(HUGE_VAL), std::move(options));
  std::ranges::sort(results);
  return results;
}

std::vector<Observation> observations_of(const CacheReader& reader, const WinnerRecord& record,
                                         const Space& space) {
  const std::vector<std::pair<double, Options>> results = results_of(reader, record.key);
  const size_t stride = 1 + results.size() / kMostResults * 2;
  // The slowest come first, so that of several that land on one point the fastest holds.
  std::vector<Observation> observations;
  for (size_t i = results.size(); i-- > 0;) {
    if (i >= kMostResults / 2 && i % stride != 0) continue;
    const auto& [score, options] = results[i];
    observations.push_back(
        {space.nearest(options), score < HUGE_VAL ? std::optional(score) : std::nullopt});
  }
  // The winner has beaten them all in a fair race, and is all there is of an imported search.
  const double best = results.empty() ? record.winner.seconds : std::min(results[0].first, 1e9);
  observations.push_back({space.nearest(record.winner.options), std::nextafter(best, 0)});
  return observations;
}

}  // namespace

std::vector<std::vector<Observation>> related_searches(const CacheReader& reader, const Key& key,
                                                       const Space& space) {
  std::vector<WinnerRecord> relatives = winners_near(reader, key);
  // A CPU's options and a GPU's mean different things.
  std::erase_if(relatives, [&](const WinnerRecord& each) {
    return each.key == key || each.withdrawn || each.key.hardware.is_gpu() != key.hardware.is_gpu();
  });
  std::vector<std::vector<Observation>> searches;
  for (const WinnerRecord* each : nearest_first(relatives, key)) {
    if (searches.size() == kMostSearches) break;
    searches.push_back(observations_of(reader, *each, space));
  }
  return searches;
}

Experience experience_of_others(const CacheReader& reader, const Key& key) {
  Experience experience;
  int64_t room = kMostTrialsRead;
  for (const WinnerRecord& each : reader.winners_from(key.id(), kMostWinnersRead)) {
    if (each.key == key || each.key.hardware != key.hardware || each.withdrawn ||
        each.winner.options.empty() || !each.edition.empty() || each.spent_trials > room)
      continue;
    room -= each.spent_trials;
    experience.add_search(trials_of(reader, each.key));
  }
  return experience;
}

}  // namespace tuneyard
