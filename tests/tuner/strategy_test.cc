#include "tuner/strategy.h"

#include <gmock/gmock.h>

#include <cmath>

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

double best_after(const std::string& name, uint64_t seed, int trials) {
  const Space space = grid(8, 10);
  const auto strategy = make_strategy(name, space, seed);
  double best = INFINITY;
  for (int done = 0; done < trials; done += 6) {
    for (const Point& point : strategy->ask(6)) {
      strategy->tell(point, bowl(point));
      best = std::min(best, bowl(point).value_or(best));
    }
  }
  return best;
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

TEST(Ranking, DropsSamplesThatCannotBeTimes) {
  EXPECT_EQ(typical_seconds({0, -1, 3, NAN, 1, INFINITY, 2}), 2);
  EXPECT_EQ(typical_seconds({0, -1}), std::nullopt);
}

TEST(Ranking, KeepsTheIncumbentInATieAndOtherwiseGoesByAFixedOrder) {
  const Options a{{"x", 1}};
  const Options b{{"x", 2}};
  const Options c{{"x", 3}};
  EXPECT_EQ(choose_winner({{a, 1.004}, {b, 1.0}, {c, 1.008}}, c).options, c);
  EXPECT_EQ(choose_winner({{c, 1.002}, {b, 1.0}, {a, 1.004}}, std::nullopt).options, a);
  EXPECT_EQ(choose_winner({{a, 1.05}, {b, 1.0}, {c, 1.02}}, c).options, b);
}

}  // namespace
}  // namespace tuneyard
