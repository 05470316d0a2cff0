#include "tuner/strategy.h"

#include <array>

#include "support/error.h"
#include "support/numbers.h"
#include "support/text.h"
#include "tuner/genetic_search.h"
#include "tuner/model_search.h"

namespace tuneyard {
namespace {

/// Learns nothing: the baseline that other strategies have to beat.
class RandomSearch final : public Strategy {
 public:
  using Strategy::Strategy;

 private:
  std::optional<Point> propose(int /*attempt*/) override { return space().sample(random()); }
};

/// Every legal point, in order.
class ExhaustiveSearch final : public Strategy {
 public:
  using Strategy::Strategy;

 private:
  std::optional<Point> propose(int attempt) override {
    // Across a long stretch with nothing legal, devices get random points rather than none.
    constexpr int kLongestStretch = 2000;
    constexpr int kMostRandomAttempts = 8;
    for (int steps = 0; next_; ++steps) {
      if (steps == kLongestStretch && attempt < kMostRandomAttempts)
        return space().sample(random());
      Point point = *next_;
      const std::optional<Violation> violation = space().violation_at(point);
      // All the points that differ only in later parameters break the same constraint.
      if (violation && violation->is_theirs_alone) {
        for (int i = violation->parameters.back() + 1; i < count_of(point); ++i)
          (*next_)[i] = count_of(space().parameters[i].values) - 1;
      }
      step();
      if (violation) continue;
      point = space().canonical(std::move(point));
      if (is_new(point)) return point;
    }
    return std::nullopt;
  }

  void step() {
    Point& point = *next_;
    for (int i = count_of(point) - 1; i >= 0; --i) {
      if (++point[i] < count_of(space().parameters[i].values)) return;
      point[i] = 0;
    }
    next_.reset();
  }

  std::optional<Point> next_ = Point(space().parameters.size());
};

template <typename Kind>
std::unique_ptr<Strategy> make(const Space& space, uint64_t seed) {
  return std::make_unique<Kind>(space, seed);
}

struct NamedStrategy {
  const char* name;
  std::unique_ptr<Strategy> (*make)(const Space&, uint64_t);
  bool heeds_bound = false;
};

constexpr std::array kStrategies{NamedStrategy{"model", make<ModelSearch>, true},
                                 NamedStrategy{"genetic", make<GeneticSearch>},
                                 NamedStrategy{"random", make<RandomSearch>},
                                 NamedStrategy{"exhaustive", make<ExhaustiveSearch>}};

const NamedStrategy& entry_named(const std::string& name) {
  for (const NamedStrategy& entry : kStrategies) {
    if (name.empty() || name == entry.name) return entry;
  }
  throw InputError("there is no strategy called '{}'; choose from {}", name,
                   join(strategy_names()));
}

}  // namespace

std::vector<Point> Strategy::ask(int count) {
  constexpr int kMostAttempts = 500;
  std::vector<Point> points;
  for (int attempt = 0; count_of(points) < count && attempt < kMostAttempts; ++attempt) {
    std::optional<Point> point = propose(attempt);
    if (!point) break;
    if (!seen_.insert(*point).second) continue;
    in_flight_.insert(*point);
    points.push_back(std::move(*point));
    attempt = -1;
  }
  return points;
}

void Strategy::tell(const Point& point, std::optional<double> seconds) {
  pass_over(point);
  learn(point, seconds);
}

void Strategy::pass_over(const Point& point) {
  seen_.insert(point);
  in_flight_.erase(point);
}

std::vector<std::string> strategy_names() {
  std::vector<std::string> names;
  names.reserve(kStrategies.size());
  for (const NamedStrategy& entry : kStrategies) names.emplace_back(entry.name);
  return names;
}

void check_strategy(const std::string& name) { entry_named(name); }

bool heeds_bound(const std::string& name) { return entry_named(name).heeds_bound; }

std::unique_ptr<Strategy> make_strategy(const std::string& name, const Space& space,
                                        uint64_t seed) {
  return entry_named(name).make(space, seed);
}

}  // namespace tuneyard
