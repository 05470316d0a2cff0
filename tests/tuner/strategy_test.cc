#include "tuner/strategy.h"

#include <gmock/gmock.h>

#include <cmath>

#include "support/statistics.h"
#include "tunable/trial.h"
#include "tuner/ranking.h"

namespace tuneyard {
namespace {

/// Each parameter runs from 0 to `values` - 1, and the first two may not both be odd.
Space grid(int parameters, int values) {
  Space space{.naive = Point(parameters), .suggestions = {Point(parameters)}};
  for (int i = 0; i < parameters; ++i) {
    Parameter& parameter = space.parameters.emplace_back(Parameter{"p" + std::to_string(i)});
    for (int64_t value = 0; value < values; ++value) parameter.values.emplace_back(value);
  }
  space.constraints = [](const Point& point) {
    return point[0] % 2 == 1 && point[1] % 2 == 1 ? std::optional(Violation{"both odd", {0, 1}})
                                                  : std::nullopt;
  };
  return space;
}

/// Lowest with every parameter at 6. A part of the space fails.
std::optional<double> bowl(const Point& point) {
  double seconds = 1;
  for (const int value : point) seconds += std::abs(value - 6);
  return point.back() == 9 ? std::nullopt : std::optional(seconds);
}

double best_after(const std::string& name, uint64_t seed, int trials,
                  const std::vector<Observation>& related = {}) {
  const Space space = grid(8, 10);
  const auto strategy = make_strategy(name, space, seed);
  strategy->borrow(related);
  strategy->expect(trials);
  double best = INFINITY;
  for (int done = 0; done < trials; done += 6) {
    for (const Point& point : strategy->ask(6)) {
      strategy->tell(point, bowl(point));
      best = std::min(best, bowl(point).value_or(best));
    }
  }
  return best;
}

TEST(ModelSearch, MostlyStaysNearTheBestOfSeveralSuggestions) {
  Space space = grid(12, 10);
  space.suggestions = {Point(12, 6), Point(12, 4)};
  const auto strategy = make_strategy("model", space, 1);
  strategy->expect(1000);
  int near = 0;
  for (int trial = 0; trial < 140; ++trial) {
    const Point point = strategy->ask(1).at(0);
    strategy->tell(point, bowl(point));
    near += std::ranges::count(point, 6) >= 10 ? 1 : 0;
  }
  EXPECT_THAT(near, testing::AllOf(testing::Ge(100), testing::Lt(139)));
}

TEST(Strategies, ProposeEachLegalPointOnceAndThenStop) {
  const Space space = grid(2, 4);
  for (const std::string& name : strategy_names()) {
    const auto strategy = make_strategy(name, space, 1);
    strategy->tell({2, 2}, 1.0);
    const std::vector<Point> points = strategy->ask(100);
    EXPECT_EQ(std::set(points.begin(), points.end()).size(), 11) << name;
    EXPECT_THAT(points,
                testing::AllOf(testing::SizeIs(11), testing::Not(testing::Contains(Point{2, 2}))));
    for (const Point& point : points) EXPECT_FALSE(space.constraints(point));
    EXPECT_THAT(strategy->ask(1), testing::IsEmpty());
  }
}

TEST(Strategies, RepeatThemselvesOnlyForTheSameSeed) {
  const Space space = grid(8, 10);
  for (const std::string& name : strategy_names()) {
    if (name == "exhaustive") continue;
    EXPECT_EQ(make_strategy(name, space, 5)->ask(30), make_strategy(name, space, 5)->ask(30));
    EXPECT_NE(make_strategy(name, space, 5)->ask(30), make_strategy(name, space, 6)->ask(30));
  }
}

TEST(Strategies, GeneticSearchLearnsWhereRandomSearchDoesNot) {
  double genetic = 0;
  double random = 0;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    genetic += best_after("genetic", seed, 240);
    random += best_after("random", seed, 240);
  }
  EXPECT_LT(genetic, random / 2);
}

double mean_best(const std::string& name, int trials,
                 const std::vector<Observation>& related = {}) {
  double sum = 0;
  for (uint64_t seed = 0; seed < 5; ++seed) sum += best_after(name, seed, trials, related);
  return sum / 5;
}

int distance(const Point& a, const Point& b) {
  int differences = 0;
  for (size_t i = 0; i < a.size(); ++i) differences += a[i] != b[i] ? 1 : 0;
  return differences;
}

/// Tells each result at once, and returns the points in order.
std::vector<Point> run(Strategy& strategy, int trials,
                       const std::function<std::optional<double>(const Point&)>& time) {
  std::vector<Point> tried;
  while (std::ssize(tried) < trials) {
    const std::vector<Point> points = strategy.ask(1);
    if (points.empty()) break;
    strategy.tell(points[0], time(points[0]));
    tried.push_back(points[0]);
  }
  return tried;
}

TEST(ModelSearch, NeedsFewerTrialsThanTheGeneticOneInASpaceTooLargeToList) {
  EXPECT_LT(mean_best("model", 90), mean_best("genetic", 120));
}

TEST(ModelSearch, LearnsToAvoidWhatFails) {
  const Space space = grid(6, 10);
  const auto time = [](const Point& point) { return point[3] < 3 ? bowl(point) : std::nullopt; };
  const std::vector<Point> tried = run(*make_strategy("model", space, 1), 100, time);
  EXPECT_GT(std::count_if(tried.begin() + 50, tried.end(), time), 35) << "15 by chance";
}

TEST(ModelSearch, SpreadsABatchOverWhatItDoesNotKnow) {
  const Space space = grid(8, 10);
  const auto strategy = make_strategy("model", space, 1);
  run(*strategy, 12, bowl);
  const std::vector<Point> batch = strategy->ask(8);
  int differences = 0;
  for (const Point& a : batch) {
    for (const Point& b : batch) differences += distance(a, b);
  }
  EXPECT_GT(differences, 2 * 8 * 7) << "more than the neighbours of one point could have";
}

TEST(ModelSearch, EndsABudgetWithTheWinnersNeighbours) {
  const Space space = grid(8, 10);
  const auto strategy = make_strategy("model", space, 1);
  strategy->expect(50);
  const std::vector<Point> tried = run(*strategy, 50, bowl);
  for (auto next = tried.end() - 4; next != tried.end(); ++next) {
    const auto time = [](const Point& point) { return bowl(point).value_or(INFINITY); };
    const double best = time(*std::ranges::min_element(tried.begin(), next, {}, time));
    EXPECT_TRUE(std::any_of(tried.begin(), next, [&](const Point& point) {
      return time(point) == best && distance(point, *next) == 1;
    }));
  }
}

TEST(ModelSearch, StopsOnceItHasStalledAndTriedEveryNeighbourOfTheWinner) {
  const Space space = grid(4, 10);
  const auto strategy = make_strategy("model", space, 1);
  const std::vector<Point> tried = run(*strategy, 2000, bowl);
  EXPECT_TRUE(strategy->has_converged());
  EXPECT_LT(tried.size(), 400);
  EXPECT_EQ(std::ranges::count_if(
                tried, [](const Point& point) { return distance(point, Point(4, 6)) <= 1; }),
            1 + 4 * 9);
}

TEST(ModelSearch, GainsFromALikeSearchAndGetsOverAMisleadingOne) {
  const Space space = grid(8, 10);
  const auto search_of = [&](int shift) {
    std::vector<Observation> related;
    const auto strategy = make_strategy("genetic", space, 9);
    run(*strategy, 300, [&](const Point& point) {
      double seconds = 50;
      for (const int value : point) seconds += 10 * std::abs(value - 6 + shift);
      return related.emplace_back(Observation{point, seconds}).seconds;
    });
    return related;
  };
  EXPECT_LT(mean_best("model", 12, search_of(0)), mean_best("model", 12) / 2);
  EXPECT_LT(mean_best("model", 120, search_of(5)), mean_best("genetic", 120));
}

TEST(Strategies, StartAtOnceInAHugeSpaceWhoseConstraintsGiveNoHint) {
  Space space = grid(12, 10);
  int64_t checks = 0;
  space.constraints = [&](const Point& point) {
    ++checks;
    return (point[0] + point[1] + point[11]) % 7 == 0 ? std::nullopt
                                                      : std::optional(Violation{"odd"});
  };
  for (const std::string& name : strategy_names()) {
    checks = 0;
    const std::vector<Point> tried = run(*make_strategy(name, space, 1), 20, bowl);
    EXPECT_THAT(tried, testing::SizeIs(20));
    EXPECT_LT(checks, 50'000);
    for (const Point& point : tried) EXPECT_TRUE(space.is_legal(point));
  }
}

TEST(Ranking, DropsSamplesThatCannotBeTimes) {
  EXPECT_EQ((Measurement{.samples = {0, -1, 3, NAN, 1, INFINITY, 2}}.seconds()), 2);
  EXPECT_EQ((Measurement{.samples = {0, -1}}.seconds()), std::nullopt);
}

TEST(Ranking, KeepsTheIncumbentInATieAndOtherwiseGoesByAFixedOrder) {
  const Options a{{"x", 1}};
  const Options b{{"x", 2}};
  const Options c{{"x", 3}};
  EXPECT_EQ(choose_winner({{a, 1.004}, {b, 1.0}, {c, 1.008}}, c, {}).options, c);
  EXPECT_EQ(choose_winner({{c, 1.002}, {b, 1.0}, {a, 1.004}}, std::nullopt, {}).options, a);
  EXPECT_EQ(choose_winner({{a, 1.05}, {b, 1.0}, {c, 1.02}}, c, {}).options, b);
}

TEST(Ranking, ReplacesTheDefaultOnlyWithWhatIsFasterBeyondTheNoise) {
  const Options a{{"x", 1}};
  const Options b{{"x", 2}};
  const Options usual{{"x", 3}};
  EXPECT_EQ(choose_winner({{a, 0.995}, {usual, 1}}, std::nullopt, usual).options, usual);
  EXPECT_EQ(choose_winner({{a, 0.98}, {usual, 1}}, std::nullopt, usual).options, a);
  EXPECT_EQ(choose_winner({{a, 0.98}, {usual, 1, 0.01}}, std::nullopt, usual).options, usual);
  EXPECT_EQ(choose_winner({{a, 0.9, 0.1}, {b, 0.95}, {usual, 1}}, std::nullopt, usual).options, b);
  EXPECT_EQ(choose_winner({{a, 0.98}, {usual, 1, 0.01}}, a, usual).options, a);
  EXPECT_EQ(choose_winner({{a, 1.03}, {usual, 1, 0.01}}, a, usual).options, usual);
}

TEST(Ranking, KeepsTheDefaultFromWhatLosesWhenTheOutputsRotate) {
  const Options a{{"x", 1}};
  const Options b{{"x", 2}};
  const Options usual{{"x", 3}};
  const auto winner = [&](double of_a, double of_b, double of_usual) {
    return choose_winner({{a, 0.8, 0, of_a}, {b, 0.9, 0, of_b}, {usual, 1, 0, of_usual}},
                         std::nullopt, usual)
        .options;
  };
  EXPECT_EQ(winner(1.205, 1, 1.2), a);
  EXPECT_EQ(winner(1.3, 1, 1.2), b);
  EXPECT_EQ(winner(1.3, 1.25, 1.2), usual);
  EXPECT_EQ(winner(1.3, 1.25, 0), a);
  EXPECT_EQ(choose_winner({{a, 0.8, 0, 1.04}, {usual, 1, 0, 1}}, a, usual).options, a);
  EXPECT_EQ(choose_winner({{a, 0.8, 0.02, 1.07}, {usual, 1, 0, 1}}, a, usual).options, a);
  EXPECT_EQ(choose_winner({{a, 0.8, 0, 1.07}, {usual, 1, 0, 1}}, a, usual).options, usual);
}

TEST(Ranking, KnowsTheErrorOfAMedian) {
  Random random(3);
  const auto draw = [&] {
    std::vector<double> samples;
    for (int turn = 0; turn < 40; ++turn)
      samples.insert(samples.end(), 3,
                     1 + 0.1 * (random.unit() + random.unit() + random.unit() - 1.5));
    return samples;
  };
  double squares = 0;
  double claimed = 0;
  for (int run = 0; run < 400; ++run) {
    squares += std::pow(median(draw()) - 1, 2) / 400;
    claimed += Measurement{.samples = draw()}.error_of_median() / 400;
  }
  EXPECT_NEAR(claimed / std::sqrt(squares), 1, 0.15);
}

}  // namespace
}  // namespace tuneyard
