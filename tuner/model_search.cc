#include "tuner/model_search.h"

#include <algorithm>
#include <utility>

#include "support/numbers.h"

namespace tuneyard {
namespace {

/// Points that are tried before the model is asked.
constexpr int kOpenings = 4;
/// How many deviations above its mean a point's promise is, at the start and at the end.
constexpr double kOptimism = 4;
constexpr double kLateOptimism = 3;
/// With more, most of a space stays unknown whatever is tried, and optimism has to shrink.
constexpr double kFewParameters = 10;
/// With this many results of its own, it no longer listens to other searches.
constexpr double kPriorFades = 100;
/// Of the budget, for the winner's neighbours.
constexpr double kSweepShare = 0.08;
constexpr int kMostExamples = 160;
constexpr int kMostAnticipated = 32;
constexpr int kSteps = 3;
constexpr double kRefitGrowth = 1.1;

constexpr int kLeaders = 4;
constexpr int kMostNeighbours = 160;
constexpr int kSamples = 200;
constexpr int kFreshSamples = 24;
constexpr int kCrossings = 60;
constexpr int kClimbs = 2;
constexpr int kClimbers = 2;
constexpr int kShortlist = 24;

/// Beside a descent, the Gaussian process gets one turn in so many, once it has enough to go on.
constexpr int kTurnsForOneAfar = 8;
constexpr int kFewestForOneAfar = 100;
/// A move that promises less is not worth keeping a stalled search going.
constexpr double kLeastPromise = 0.03;

/// A search has stalled after this many points with no gain, and as many as it took to get there.
constexpr int64_t kPatience = 150;
constexpr double kGain = 0.01;

/// A default that is within this share of its time from the roofline gets a shorter search: of
/// `kTrialsForAll` times the square of that share, and at least `kFewestAtRoofline` points.
constexpr double kMostHeadroom = 0.2;
constexpr double kTrialsForAll = 6400;
constexpr double kFewestAtRoofline = 24;
/// A time that is this far under the roofline shows that it was reckoned wrongly.
constexpr double kRefutes = 0.9;

template <typename Item>
void keep_some(std::vector<Item>& items, size_t most, Random& random) {
  for (; items.size() > most; items.pop_back())
    std::swap(items[random.below(items.size())], items.back());
}

}  // namespace

void ModelSearch::learn(const Point& point, std::optional<double> seconds) {
  training_.add(point, seconds);
  if (descends()) descent_.learn(point, seconds);
  ++news_;
  if (training_.best_seconds() >= mark_seconds_ * (1 - kGain)) return;
  mark_seconds_ = training_.best_seconds();
  marked_at_ = proposed_;
}

bool ModelSearch::has_stalled() const {
  return proposed_ - std::ssize(in_flight()) - marked_at_ >= std::max(kPatience, marked_at_);
}

bool ModelSearch::has_reached_roofline() const {
  const std::optional<double>* usual = training_.find(space().default_point());
  const double headroom = std::max(1 - roofline_share_, 0.0);
  return usual != nullptr && *usual && headroom <= kMostHeadroom &&
         training_.best_seconds() >= kRefutes * roofline_share_ * **usual &&
         real(proposed_ - std::ssize(in_flight())) >=
             std::max(kFewestAtRoofline, kTrialsForAll * headroom * headroom);
}

bool ModelSearch::is_ending() const {
  return has_stalled() ||
         real(points_left_) <= kSweepShare * (real(proposed_) + real(points_left_));
}

ModelSearch::Input ModelSearch::input_of(Point point) const {
  const double credit = 1 - training_.count() / kPriorFades;
  const double prior = credit > 0 ? credit * prior_.predict(point) : 0;
  return {std::move(point), prior};
}

void ModelSearch::refit() {
  const TrainingSet::Scale scale(training_);
  std::vector<GaussianProcess::Example> examples;
  for (Observation& each : training_.selection(kMostExamples))
    examples.push_back({input_of(std::move(each.point)), scale(each.seconds)});
  const bool has_grown = training_.count() >= kRefitGrowth * fitted_count_;
  model_.fit(examples, has_grown ? kSteps * (training_.count() > 2 * fitted_count_ ? 4 : 1) : 0);
  if (has_grown) fitted_count_ = training_.count();
  std::vector<Point> pending(in_flight().begin(), in_flight().end());
  keep_some(pending, kMostAnticipated, random());
  anticipated_ = count_of(pending);
  news_ = 0;
  for (Point& point : pending) model_.anticipate(input_of(std::move(point)));
}

void ModelSearch::add_neighbours(const Point& point, std::vector<Point>& points) {
  const std::vector<bool> relevant = space().relevant_at(point);
  std::vector<std::pair<int, int>> changes;
  for (int i = 0; i < count_of(point); ++i) {
    for (int value = 0; relevant[i] && value < count_of(space().parameters[i].values); ++value) {
      if (value != point[i]) changes.emplace_back(i, value);
    }
  }
  if (!is_sweeping_) keep_some(changes, kMostNeighbours, random());
  for (const auto& [i, value] : changes) points.emplace_back(point)[i] = value;
}

std::vector<Point> ModelSearch::starting_points() {
  for (int i = 0; i < kFreshSamples; ++i) samples_.push_back(space().sample(random()));
  while (count_of(samples_) > kSamples) samples_.pop_front();
  std::vector<Point> points = prior_.favourites();
  points.insert(points.end(), samples_.begin(), samples_.end());
  for (const Point& leader : training_.leaders(kLeaders)) add_neighbours(leader, points);
  const std::vector<Point> parents = training_.leaders(4 * kLeaders);
  for (int i = 0; i < kCrossings; ++i) {
    Point child = random().pick(parents);
    const Point other = random().pick(parents);
    for (size_t j = 0; j < child.size(); ++j) {
      if (random().chance(0.5)) child[j] = other[j];
    }
    points.push_back(std::move(child));
  }
  return points;
}

void ModelSearch::score(std::vector<Candidate>& candidates) const {
  std::vector<Input> inputs(candidates.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = std::move(candidates[i].input);
  const std::vector<GaussianProcess::Posterior> posteriors = model_.posteriors(inputs);
  const double progress =
      real(proposed_) / (real(proposed_) + real(std::max<int64_t>(points_left_, 1)));
  const double optimism = std::lerp(kOptimism, kLateOptimism, progress) *
                          std::sqrt(std::min(1.0, kFewParameters / count_of(space().parameters)));
  for (size_t i = 0; i < inputs.size(); ++i) {
    candidates[i].input = std::move(inputs[i]);
    candidates[i].promise = posteriors[i].mean + optimism * posteriors[i].deviation;
  }
}

// Scoring is cheaper than a space's constraints, so only the most promising are checked.
void ModelSearch::shortlist(std::vector<Point> points, std::set<Point>& scored) {
  std::vector<Candidate> candidates;
  for (Point& point : points) {
    if (is_new(point) && scored.insert(point).second)
      candidates.push_back({input_of(std::move(point))});
  }
  score(candidates);
  std::ranges::move(std::exchange(shortlist_, {}), std::back_inserter(candidates));
  std::ranges::stable_sort(candidates, std::greater<>(), &Candidate::promise);
  for (Candidate& each : candidates) {
    if (count_of(shortlist_) == kShortlist) break;
    Point& point = each.input.point;
    if (!std::exchange(each.is_checked, true)) {
      if (!space().is_legal(point)) continue;
      Point canonical = space().canonical(point);
      if (canonical != point && !(is_new(canonical) && scored.insert(canonical).second)) continue;
      point = std::move(canonical);
    }
    shortlist_.push_back(std::move(each));
  }
}

void ModelSearch::make_shortlist() {
  shortlist_.clear();
  taken_ = 0;
  std::set<Point> scored;
  std::vector<Point> points;
  if (is_sweeping_ = is_ending(); is_sweeping_) {
    add_neighbours(training_.leaders(1)[0], points);
    shortlist(std::exchange(points, {}), scored);
    has_converged_ = shortlist_.empty() && has_stalled();
    if (!shortlist_.empty() || has_converged_) return;
    is_sweeping_ = false;
  }
  shortlist(starting_points(), scored);
  std::set<Point> climbed;
  for (int climb = 0; climb < kClimbs; ++climb) {
    for (int climbers = 0; const Candidate& each : shortlist_) {
      if (!climbed.insert(each.input.point).second) continue;
      add_neighbours(each.input.point, points);
      if (++climbers == kClimbers) break;
    }
    shortlist(std::exchange(points, {}), scored);
  }
}

std::optional<Point> ModelSearch::take_best() {
  // With many trials out, one more result changes too little to pay for a new fit.
  const bool is_outdated = fitted_count_ == 0 || anticipated_ >= 2 * kMostAnticipated ||
                           news_ > count_of(in_flight()) / 3;
  if (is_outdated) refit();
  if (is_outdated || shortlist_.empty() || taken_ >= kShortlist / 2 ||
      (is_ending() && !is_sweeping_)) {
    make_shortlist();
  } else {
    score(shortlist_);
  }
  if (shortlist_.empty()) return std::nullopt;
  const auto best = std::ranges::max_element(shortlist_, {}, &Candidate::promise);
  Input input = std::move(best->input);
  shortlist_.erase(best);
  ++taken_;
  ++anticipated_;
  model_.anticipate(input);
  return std::move(input.point);
}

std::optional<Point> ModelSearch::next_opening() {
  for (const Point& point : prior_.winners()) {
    if (is_new(point)) return point;
  }
  // Replanning brings up the later ones in their turn.
  const size_t suggestions = space().suggestions.size();
  while (suggested_ <
         (space().guide.replans ? std::min<size_t>(suggestions, kOpenings) : suggestions)) {
    if (const Point& point = space().suggestions[suggested_++]; is_new(point)) return point;
  }
  const bool has_result = training_.best_seconds() < INFINITY;
  if (has_result &&
      (descends() || !prior_.is_empty() || training_.count() + count_of(in_flight()) >= kOpenings))
    return std::nullopt;
  for (const Point& point : prior_.favourites()) {
    if (is_new(point)) return point;
  }
  return space().sample(random());
}

std::optional<Point> ModelSearch::next_descent() {
  if (training_.count() >= kFewestForOneAfar && proposed_ % kTurnsForOneAfar == 0 && !is_ending())
    return std::nullopt;
  auto proposal = descent_.propose([&](const Point& point) { return is_new(point); }, random());
  has_converged_ = proposal && proposal->promise < kLeastPromise && has_stalled();
  return proposal && !has_converged_ ? std::optional(std::move(proposal->point)) : std::nullopt;
}

std::optional<Point> ModelSearch::propose(int attempt) {
  if (has_converged_ = has_reached_roofline(); has_converged_) return std::nullopt;
  std::optional<Point> point = attempt == 0 ? next_opening() : space().sample(random());
  if (!point && descends()) {
    point = next_descent();
    if (has_converged_) return std::nullopt;
  }
  if (!point) point = take_best();
  if (!point && !has_converged_) point = space().sample(random());
  if (point && is_new(*point)) {
    ++proposed_;
    --points_left_;
  }
  return point;
}

}  // namespace tuneyard
