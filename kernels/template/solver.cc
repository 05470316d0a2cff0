#include "kernels/template/solver.h"

#include <algorithm>
#include <cmath>

#include "support/numbers.h"

namespace tuneyard::templates {
namespace {

// Efforts are counted in evaluations of a short rule, each some tenths of a microsecond.
constexpr int64_t kStepsOfShortRule = 32;
constexpr int64_t kOrderlyEffort = 50'000;
constexpr int64_t kDescentEffort = 500'000;
constexpr int64_t kDrawEffort = 3'000;
constexpr int kUniformDraws = 40;

int last_of(const Solver::Rule& rule) {
  return rule.variables.empty() ? -1 : rule.variables.back();
}

}  // namespace

/// A point that is changed a parameter at a time.
class Solver::Walk {
 public:
  Walk(const Solver& solver, Point start, std::vector<bool> is_fixed, int64_t effort)
      : solver_(solver),
        point_(std::move(start)),
        values_(solver.configuration_at(point_)),
        is_fixed_(std::move(is_fixed)),
        effort_(effort) {}

  const Point& point() const { return point_; }
  bool is_spent() const { return effort_ <= 0; }

  /// Backtracking, from the present values on. False if there is no solution, or if it is spent.
  bool complete(int i = 0) {
    if (i == count_of(point_)) return true;
    const int first = point_[i];
    const int choices = is_fixed_[i] || solver_.rules_of_[i].empty() ? 1 : size_of(i);
    for (int step = 0; step < choices && !is_spent(); ++step) {
      set(i, (first + step) % size_of(i));
      const bool holds = std::ranges::all_of(solver_.rules_of_[i], [&](int rule) {
        return last_of(solver_.rules_[rule]) > i || shortfall_of(rule) == 0;
      });
      if (holds && complete(i + 1)) return true;
    }
    set(i, first);
    return false;
  }

  /// Moves a parameter of a broken rule to where the rules fall least short, until none does.
  bool descend(Random& random) {
    constexpr double kStray = 0.1;
    while (!is_spent()) {
      std::vector<int> movable;
      bool is_legal = true;
      for (int rule = 0; rule < count_of(solver_.rules_); ++rule) {
        if (shortfall_of(rule) == 0) continue;
        is_legal = false;
        std::ranges::copy_if(solver_.rules_[rule].variables, std::back_inserter(movable),
                             [&](int i) { return !is_fixed_[i]; });
      }
      if (movable.empty()) return is_legal;
      const int i = random.pick(movable);
      set(i, random.chance(kStray) ? any_value(i, random) : best_value(i, random));
    }
    return false;
  }

  /// From a legal point, through legal points only.
  void wander(Random& random) {
    while (!is_spent()) {
      const int i = static_cast<int>(random.below(point_.size()));
      const int before = point_[i];
      set(i, any_value(i, random));
      if (shortfall_around(i) > 0) set(i, before);
      --effort_;
    }
  }

 private:
  int size_of(int i) const { return count_of(solver_.parameters_[i].values); }
  int any_value(int i, Random& random) const { return static_cast<int>(random.below(size_of(i))); }

  void set(int i, int value) { values_[i] = solver_.parameters_[i].values[point_[i] = value]; }

  double shortfall_of(int rule) {
    const StepLimit limit(kMostStepsPerConfiguration);
    const double shortfall = solver_.rules_[rule].formula.shortfall(values_);
    effort_ -= 1 + limit.spent() / kStepsOfShortRule;
    return shortfall;
  }

  double shortfall_around(int i) {
    double total = 0;
    for (const int rule : solver_.rules_of_[i]) total += shortfall_of(rule);
    return total;
  }

  /// Of many values, only those at doubling distances are looked at.
  int best_value(int i, Random& random) {
    constexpr int kNear = 16;
    const int from = point_[i];
    std::vector<int> best;
    double least = HUGE_VAL;
    for (int distance = 0; distance < size_of(i) && (best.empty() || !is_spent());
         distance += distance < kNear ? 1 : distance) {
      for (const int value : {from - distance, from + distance}) {
        if (value < 0 || value >= size_of(i)) continue;
        set(i, value);
        const double shortfall = shortfall_around(i);
        if (shortfall < least) best.clear();
        least = std::min(least, shortfall);
        if (shortfall == least) best.push_back(value);
      }
    }
    return random.pick(best);
  }

  const Solver& solver_;
  Point point_;
  Configuration values_;
  std::vector<bool> is_fixed_;
  int64_t effort_;
};

Solver::Solver(const std::vector<TuningParameter>& parameters, const std::vector<Rule>& rules)
    : parameters_(parameters), rules_of_(parameters.size()) {
  // The fewer parameters a rule has, the sooner it cuts a hopeless branch off.
  for (const Rule& rule : rules) {
    for (const Formula& part : rule.formula.conjuncts())
      rules_.push_back({part, rule.reason, part.variables()});
  }
  std::ranges::stable_sort(rules_, {}, last_of);
  for (int rule = 0; rule < count_of(rules_); ++rule) {
    for (const int i : rules_[rule].variables) rules_of_[i].push_back(rule);
  }
}

Configuration Solver::configuration_at(const Point& point) const {
  Configuration values(point.size());
  for (size_t i = 0; i < point.size(); ++i) values[i] = parameters_[i].values[point[i]];
  return values;
}

const Solver::Rule* Solver::broken_by(const Configuration& configuration) const {
  const StepLimit limit(kMostStepsPerConfiguration);
  const auto broken = std::ranges::find_if(
      rules_, [&](const Rule& rule) { return rule.formula.shortfall(configuration) > 0; });
  return broken == rules_.end() ? nullptr : &*broken;
}

void Solver::check_speed(const Configuration& configuration) const {
  const StepLimit limit(kMostStepsPerConfiguration);
  for (const Rule& rule : rules_) {
    rule.formula.shortfall(configuration);
    if (limit.is_exceeded()) {
      rule.formula.fail(
          fmt::format("it takes too long to work out; the constraints may take {} steps together",
                      kMostStepsPerConfiguration));
    }
  }
}

Solver::Solution Solver::solve(const Point& start, const std::vector<bool>& is_fixed) const {
  check_speed(configuration_at(start));
  const Rule* broken = broken_by(configuration_at(start));
  if (broken == nullptr) return {start};
  if (broken->variables.empty()) return {};
  // A walk gives each rule the steps that they all have together.
  const auto solution_of = [&](const Walk& walk) -> Solution {
    check_speed(configuration_at(walk.point()));
    return {walk.point()};
  };
  Walk orderly(*this, start, is_fixed, kOrderlyEffort);
  if (orderly.complete()) return solution_of(orderly);
  if (!orderly.is_spent()) return {};
  Random random(0);
  Walk descent(*this, start, is_fixed, kDescentEffort);
  if (descent.descend(random)) return solution_of(descent);
  return {std::nullopt, !descent.is_spent()};
}

Point Solver::anywhere(Random& random) const {
  Point point(parameters_.size());
  for (size_t i = 0; i < point.size(); ++i)
    point[i] = static_cast<int>(random.below(parameters_[i].values.size()));
  return point;
}

// Each way is less even than the one before, but copes with sparser spaces.
Point Solver::draw(const Point& legal, Random& random) const {
  for (int draw = 0; draw < kUniformDraws; ++draw) {
    Point point = anywhere(random);
    if (broken_by(configuration_at(point)) == nullptr) return point;
  }
  const std::vector<bool> none_fixed(legal.size());
  Walk descent(*this, anywhere(random), none_fixed, kDrawEffort);
  const auto is_legal = [&](const Walk& walk) {
    return broken_by(configuration_at(walk.point())) == nullptr;
  };
  if (descent.descend(random) && is_legal(descent)) return descent.point();
  Walk stroll(*this, legal, none_fixed, kDrawEffort / 4);
  stroll.wander(random);
  return is_legal(stroll) ? stroll.point() : legal;
}

}  // namespace tuneyard::templates
