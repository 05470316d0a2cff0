#include "tuner/descent.h"

#include <algorithm>
#include <cmath>
#include <queue>
#include <set>
#include <utility>

#include "support/numbers.h"

namespace tuneyard {
namespace {

// Differences of logarithms of times.
constexpr double kBetter = 0.01;
constexpr double kWorse = -0.05;
constexpr double kFailed = -1;
constexpr double kMostLuck = 0.015;
/// A plan that is this far behind may still win once it has been tuned.
constexpr double kRivalsReach = 0.25;
constexpr double kRivalsFade = 0.15;

constexpr size_t kLeadingBases = 3;
constexpr double kRivalsAppeal = 0.4;
constexpr size_t kMostRemembered = 600;
/// What is left of a lesson for each parameter of its stage that has changed since.
constexpr double kLessonKept = 0.75;
/// A move that the cost model thinks a fifth slower is a third as plausible.
constexpr double kTrustInEstimates = 6;
constexpr double kLeastPlausible = 0.02;
constexpr double kMostPlausible = 1.6;
constexpr double kJitter = 0.5;

/// By what an outcome multiplies the promise of a move, if it was better, the same, or worse.
struct Lesson {
  double better = 1;
  double same = 1;
  double worse = 1;

  double from(double gain) const { return gain > kBetter ? better : gain > kWorse ? same : worse; }
};
constexpr Lesson kSameMove{8, 0.03, 0.01};
constexpr Lesson kFurther{2, 0.45, 0.1};
constexpr Lesson kShorter{1.3, 0.3, 0.4};
constexpr Lesson kOpposite{0.5, 0.6, 1};
constexpr Lesson kOtherChoice{1, 0.6, 0.8};
constexpr Lesson kSameReplan{4, 0.25, 0.08};

/// For `value`, after a parameter has gone `from` one value `to` another.
const Lesson& lesson_for(const Parameter& parameter, int from, int to, int value) {
  if (value == to) return kSameMove;
  if (value == from) return kOpposite;
  if (!parameter.is_ordered()) return kOtherChoice;
  if ((value > from) != (to > from)) return kOpposite;
  return std::abs(value - from) > std::abs(to - from) ? kFurther : kShorter;
}

/// A step across a quarter of the values is long enough to show, and seldom too long.
double appeal_of_stride(const Parameter& parameter, int stride) {
  if (!parameter.is_ordered()) return 1;
  const double best = std::max(1.0, count_of(parameter.values) / 4.0);
  return 1 / (1 + std::fabs(stride - best) / (2 * best));
}

double jitter(Random& random) { return std::exp(kJitter * (random.unit() - 0.5)); }

/// The share of their changes that they have in common.
template <typename Move>
double overlap_of(const Move& a, const Move& b) {
  const auto shared = std::ranges::count_if(
      a, [&](const auto& change) { return std::ranges::binary_search(b, change); });
  return real(shared) / real(std::ssize(a) + std::ssize(b) - shared);
}

}  // namespace

Descent::Descent(const Space& space, const Prior& prior) : space_(space), prior_(prior) {
  std::map<std::string, int> numbers;
  for (const Parameter& each : space.parameters) {
    const std::string stage = each.name.substr(0, each.name.find('.'));
    stages_.push_back(numbers.try_emplace(stage, count_of(numbers)).first->second);
  }
}

Descent::Move Descent::move_between(const Point& from, const Point& to) const {
  const std::vector<bool> relevant = space_.relevant_at(to);
  Move move;
  for (int i = 0; i < count_of(to); ++i) {
    if (relevant[i] && from[i] != to[i]) move.emplace_back(i, to[i]);
  }
  return move;
}

size_t Descent::nearest_base(const Point& point) const {
  size_t nearest = 0;
  std::pair least(point.size(), HUGE_VAL);
  for (size_t b = 0; b < bases_.size(); ++b) {
    std::pair distance(size_t{0}, bases_[b].level);
    for (size_t i = 0; i < point.size(); ++i)
      distance.first += point[i] != bases_[b].point[i] ? 1 : 0;
    if (distance < least) std::tie(nearest, least) = std::pair(b, distance);
  }
  return nearest;
}

std::string Descent::kind_of(const Point& from, const Move& move) const {
  if (move.size() != 1) return Experience::kReplan;
  const auto [i, value] = move[0];
  const Parameter& parameter = space_.parameters[i];
  return Experience::kind_of(parameter.name, parameter.values[from[i]], parameter.values[value]);
}

void Descent::record(const Point& point, Outcome outcome) {
  const auto [place, is_new] = places_.try_emplace(point, outcomes_.size());
  (is_new ? outcomes_.emplace_back() : outcomes_[place->second]) = std::move(outcome);
}

void Descent::learn(const Point& point, std::optional<double> seconds) {
  if (bases_.empty()) {
    if (seconds) bases_.push_back({point, *seconds, std::log(*seconds)});
    return;
  }
  const auto place = places_.find(point);
  const size_t origin =
      place == places_.end() ? nearest_base(point) : outcomes_[place->second].base;
  Base& base = bases_[origin];
  const Move move = move_between(base.point, point);
  // The very same time means the very same code.
  if (move.empty() || seconds == base.seconds) return;
  const double gain = seconds ? base.level - std::log(*seconds) : kFailed;
  record(point, {origin, move, gain});
  experience_.add(kind_of(base.point, move), gain);
  if (!seconds) return;
  const double level = std::log(*seconds) + std::clamp(gain / 4, 0.0, kMostLuck);
  const double least = std::ranges::min_element(bases_, {}, &Base::level)->level;
  if (level > least + kRivalsReach || (move.size() == 1 && gain <= kBetter)) return;
  base.is_superseded |= move.size() == 1;
  bases_.push_back({point, *seconds, level});
}

std::vector<size_t> Descent::leading_bases() {
  std::vector<size_t> leaders;
  for (size_t b = 0; b < bases_.size(); ++b) {
    if (!bases_[b].is_superseded) leaders.push_back(b);
  }
  std::ranges::stable_sort(leaders, {}, [&](size_t b) { return bases_[b].level; });
  leaders.resize(std::min(leaders.size(), kLeadingBases));
  for (size_t b = 0; b < bases_.size(); ++b) {
    if (std::ranges::count(leaders, b) == 0) bases_[b].steps.reset();
  }
  return leaders;
}

std::vector<double> Descent::stakes_at(const Point& point) const {
  return space_.guide.stakes ? space_.guide.stakes(point) : std::vector<double>(point.size(), 1);
}

void Descent::list_steps(Base& base, Random& random) const {
  const std::vector<bool> relevant = space_.relevant_at(base.point);
  const std::vector<double> stakes = stakes_at(base.point);
  if (space_.guide.estimate) base.estimate = space_.guide.estimate(base.point);
  base.has_replans = false;
  std::vector<Step>& steps = base.steps.emplace();
  for (int i = 0; i < count_of(base.point); ++i) {
    const Parameter& parameter = space_.parameters[i];
    for (int value = 0; relevant[i] && value < count_of(parameter.values); ++value) {
      if (value == base.point[i]) continue;
      const Move move{{i, value}};
      const double appeal = appeal_of_stride(parameter, std::abs(value - base.point[i]));
      steps.push_back({move, kind_of(base.point, move), stakes[i] * appeal * jitter(random)});
    }
  }
}

/// The cost model's, and those that have paid off from another base.
void Descent::list_replans(Base& base, Random& random) const {
  base.has_replans = true;
  std::set<Move> moves;
  for (const Point& point :
       space_.guide.replans ? space_.guide.replans(base.point) : std::vector<Point>())
    moves.insert(move_between(base.point, point));
  for (const Outcome& each : outcomes_) {
    if (each.gain <= kBetter) continue;
    Move move = each.move;
    std::erase_if(move,
                  [&](const auto& change) { return base.point[change.first] == change.second; });
    moves.insert(std::move(move));
  }
  const std::vector<double> stakes = stakes_at(base.point);
  for (const Move& move : moves) {
    if (move.size() < 2) continue;
    double stake = 0;
    for (const auto& [i, value] : move) stake = std::max(stake, stakes[i]);
    base.steps->push_back({move, Experience::kReplan, stake * jitter(random)});
  }
}

/// Checks are dear, so only a step that may be the most promising gets them.
bool Descent::settle(const Base& base, Step& step) const {
  Point point = base.point;
  for (const auto& [i, value] : step.move) point[i] = value;
  if (!space_.is_legal(point)) return false;
  point = space_.canonical(std::move(point));
  double plausibility = std::exp(prior_.predict(point) - prior_.predict(base.point));
  if (space_.guide.estimate)
    plausibility *= std::pow(base.estimate / space_.guide.estimate(point), kTrustInEstimates);
  step.plausibility = std::clamp(plausibility, kLeastPlausible, kMostPlausible);
  step.point = std::move(point);
  return true;
}

/// How far an outcome still holds at `point`, from 0 to 1.
double Descent::bearing_of(const Outcome& outcome, const Point& point) const {
  const Point& then = bases_[outcome.base].point;
  const int moved = outcome.move[0].first;
  double bearing = 1;
  for (int i = 0; i < count_of(point); ++i) {
    if (i != moved && stages_[i] == stages_[moved] && then[i] != point[i]) bearing *= kLessonKept;
  }
  return bearing;
}

/// Of its steps, before their plausibility.
std::vector<double> Descent::promises_at(const Base& base) const {
  std::vector<std::vector<double>> factors;
  factors.reserve(space_.parameters.size());
  for (const Parameter& each : space_.parameters) factors.emplace_back(each.values.size(), 1);
  std::vector<const Outcome*> replans;
  for (size_t o = outcomes_.size() - std::min(outcomes_.size(), kMostRemembered);
       o < outcomes_.size(); ++o) {
    const Outcome& outcome = outcomes_[o];
    if (outcome.move.size() != 1) {
      replans.push_back(&outcome);
      continue;
    }
    const auto [i, to] = outcome.move[0];
    const int from = bases_[outcome.base].point[i];
    const double bearing = bearing_of(outcome, base.point);
    for (int value = 0; value < count_of(factors[i]); ++value)
      factors[i][value] *=
          std::pow(lesson_for(space_.parameters[i], from, to, value).from(outcome.gain), bearing);
  }
  std::vector<double> promises;
  for (const Step& step : *base.steps) {
    double& promise = promises.emplace_back(step.appeal * experience_.odds(step.kind));
    if (step.move.size() == 1) {
      promise *= factors[step.move[0].first][step.move[0].second];
      continue;
    }
    for (const Outcome* each : replans)
      promise *=
          std::pow(kSameReplan.from(each->gain), std::pow(overlap_of(step.move, each->move), 2));
  }
  return promises;
}

std::optional<Descent::Proposal> Descent::propose(const Filter& is_new, Random& random) {
  struct Entry {
    double promise = 0;
    double unsettled = 0;  // Without the plausibility.
    size_t base = 0;
    Step* step = nullptr;
    bool operator<(const Entry& other) const { return promise < other.promise; }
  };
  std::vector<Entry> entries;
  const std::vector<size_t> leaders = leading_bases();
  for (const size_t b : leaders) {
    Base& base = bases_[b];
    if (!base.steps) list_steps(base, random);
    if (b == leaders[0] && !base.has_replans) list_replans(base, random);
    std::erase_if(*base.steps, [](const Step& step) { return step.move.empty(); });
    const double gap = base.level - bases_[leaders[0]].level;
    const double standing = b == leaders[0] ? 1 : kRivalsAppeal * std::exp(-gap / kRivalsFade);
    const std::vector<double> promises = promises_at(base);
    for (size_t s = 0; s < promises.size(); ++s) {
      Step& step = (*base.steps)[s];
      const double promise = standing * promises[s];
      entries.push_back(
          {promise * (step.point ? step.plausibility : kMostPlausible), promise, b, &step});
    }
  }
  std::priority_queue queue(std::less<>(), std::move(entries));
  while (!queue.empty()) {
    Entry entry = queue.top();
    queue.pop();
    Step& step = *entry.step;
    if (!step.point && settle(bases_[entry.base], step)) {
      entry.promise = entry.unsettled * step.plausibility;
      queue.push(entry);
      continue;
    }
    Move move = std::exchange(step.move, {});
    if (!step.point || !is_new(*step.point)) continue;
    record(*step.point, {entry.base, std::move(move)});
    return Proposal{*step.point, entry.promise};
  }
  return std::nullopt;
}

}  // namespace tuneyard
