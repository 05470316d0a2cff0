#include "tuner/genetic_search.h"

#include <algorithm>

#include "support/numbers.h"

namespace tuneyard {
namespace {

constexpr size_t kPopulation = 16;
constexpr size_t kRandomFounders = 2;
constexpr double kImmigrantRate = 0.02;
constexpr double kCrossoverRate = 0.3;
constexpr double kFurtherMutationRate = 0.5;
constexpr double kSmallStepRate = 0.6;

}  // namespace

std::optional<Point> GeneticSearch::propose(int attempt) {
  const std::vector<Point>& suggestions = space().suggestions;
  const size_t number = proposed_++;
  if (number < suggestions.size()) return suggestions[number];
  // Many attempts mean that the population's neighbours are used up.
  constexpr int kCrowded = 100;
  if (number < suggestions.size() + kRandomFounders || attempt > kCrowded ||
      random().chance(kImmigrantRate)) {
    return space().sample(random());
  }
  Point child = pick_parent();
  const bool crosses = random().chance(kCrossoverRate);
  if (crosses) cross(child, pick_parent());
  if (!crosses) mutate(child);
  while (random().chance(kFurtherMutationRate)) mutate(child);
  return space().repair(std::move(child), random());
}

void GeneticSearch::learn(const Point& point, std::optional<double> seconds) {
  if (!seconds || std::ranges::count(population_, point, &std::pair<double, Point>::second) > 0)
    return;
  std::pair member(*seconds, point);
  const auto place = std::ranges::upper_bound(population_, member);
  population_.insert(place, std::move(member));
  if (population_.size() > kPopulation) population_.pop_back();
}

const Point& GeneticSearch::pick_parent() {
  if (population_.empty()) return space().suggestions[random().below(space().suggestions.size())];
  const size_t size = population_.size();
  return population_[std::min({random().below(size), random().below(size), random().below(size)})]
      .second;
}

// Parameters that belong together are listed together, so a stretch of them is worth keeping whole.
void GeneticSearch::cross(Point& child, const Point& other) {
  const size_t first = random().below(child.size() + 1);
  const size_t second = random().below(child.size() + 1);
  for (size_t i = std::min(first, second); i < std::max(first, second); ++i) child[i] = other[i];
}

void GeneticSearch::mutate(Point& child) {
  const std::vector<bool> relevant = space().relevant_at(child);
  std::vector<int> choices;
  for (int i = 0; i < count_of(child); ++i) {
    if (relevant[i] && space().parameters[i].values.size() > 1) choices.push_back(i);
  }
  if (choices.empty()) return;
  const int i = random().pick(choices);
  const Parameter& parameter = space().parameters[i];
  const int count = count_of(parameter.values);
  if (parameter.is_ordered() && random().chance(kSmallStepRate)) {
    const int step = (random().chance(0.5) ? 1 : -1) * (random().chance(0.7) ? 1 : 2);
    const int moved = std::clamp(child[i] + step, 0, count - 1);
    child[i] = moved != child[i] ? moved : std::clamp(child[i] - step, 0, count - 1);
  } else {
    child[i] = (child[i] + 1 + static_cast<int>(random().below(count - 1))) % count;
  }
}

}  // namespace tuneyard
