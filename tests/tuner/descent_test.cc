#include "tuner/descent.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "tuner/strategy.h"

namespace tuneyard {
namespace {

constexpr int kStages = 10;
constexpr int kUsual = 4;

/// Each stage has a parameter for each letter, with the values 0 to 8.
Space staged_space() {
  Space space;
  for (int stage = 0; stage < kStages; ++stage) {
    for (const char letter : std::string_view("abcdefghij")) {
      Parameter& each =
          space.parameters.emplace_back(Parameter{fmt::format("s{}.{}", stage, letter)});
      for (int64_t value = 0; value <= 8; ++value) each.values.emplace_back(value);
    }
  }
  space.naive = Point(space.parameters.size());
  space.suggestions = {Point(space.parameters.size(), kUsual), space.naive};
  return space;
}

using Time = std::function<double(const Point&)>;

/// It grows by a twentieth for each step from `optimum`.
Time around(const Point& optimum) {
  return [optimum](const Point& point) {
    double steps = 0;
    for (size_t i = 0; const int value : point) steps += std::abs(value - optimum[i++]);
    return std::pow(1.05, steps);
  };
}

double least_time(const Space& space, const Time& time, int trials,
                  const Experience& experience = {}, const std::string& name = "model",
                  uint64_t seed = 1) {
  const auto strategy = make_strategy(name, space, seed);
  strategy->heed(experience);
  strategy->expect(trials);
  double least = HUGE_VAL;
  for (int done = 0; done < trials; done += 2) {
    for (const Point& point : strategy->ask(2)) {
      strategy->tell(point, time(point));
      least = std::min(least, time(point));
    }
  }
  return least;
}

/// The default, but with the parameter `d` of every stage two steps higher.
Point with_one_kind_raised(const Space& space) {
  Point point = space.default_point();
  for (int stage = 0; stage < kStages; ++stage) point[10 * stage + 3] += 2;
  return point;
}

TEST(Descent, RepeatsInOtherStagesWhatHasPaidOffInOne) {
  const Space space = staged_space();
  const Time time = around(with_one_kind_raised(space));
  EXPECT_LT(least_time(space, time, 100), std::sqrt(time(space.default_point())));
  EXPECT_LT(least_time(space, time, 100), least_time(space, time, 300, {}, "genetic"));
}

TEST(Descent, BeginsWithWhatHasPaidOffForOtherWorkloads) {
  Experience experience;
  std::vector<Experience::Trial> trials{{{{"s7.d", 0}, {"s7.e", 1}}, 1}};
  for (int64_t value = 1; value < 6; ++value)
    trials.push_back({{{"s7.d", value}, {"s7.e", 1}}, std::pow(0.8, value)});
  experience.add_search(trials);
  EXPECT_GT(experience.odds("s.d up"), 5);
  EXPECT_EQ(experience.odds("s.d down"), 1);
  const Space space = staged_space();
  const Time time = around(with_one_kind_raised(space));
  double gain = 1;
  for (uint64_t seed = 0; seed < 10; ++seed)
    gain *= least_time(space, time, 12, {}, "model", seed) /
            least_time(space, time, 12, experience, "model", seed);
  EXPECT_GT(gain, std::pow(1.2, 10));
}

TEST(Descent, SpendsItsTrialsWhereTheStakesAre) {
  Space space = staged_space();
  Point optimum = space.default_point();
  optimum[61] = 6;
  optimum[67] = 2;
  EXPECT_GT(least_time(space, around(optimum), 36), 1);
  space.guide.stakes = [](const Point& point) {
    std::vector<double> stakes(point.size(), 0.05);
    std::fill_n(stakes.begin() + 60, 10, 1);
    return stakes;
  };
  EXPECT_EQ(least_time(space, around(optimum), 36), 1);
}

TEST(Descent, TrustsAnEstimateAndGetsOverAWrongOne) {
  Space space = staged_space();
  Point optimum = space.default_point();
  optimum[42] = 7;
  space.guide.estimate = around(optimum);
  EXPECT_EQ(least_time(space, around(optimum), 10), 1);
  optimum[42] = 2;
  EXPECT_EQ(least_time(space, around(optimum), 700), 1);
}

TEST(Descent, JoinsReplansOfSeveralStagesThatNoSingleStepLeadsTo) {
  Space space = staged_space();
  space.guide.replans = [](const Point& point) {
    std::vector<Point> all(kStages, point);
    for (int stage = 0; stage < kStages; ++stage)
      std::fill_n(all[stage].begin() + 10L * stage, 3, 8);
    return all;
  };
  const Time time = [](const Point& point) {
    double seconds = 1;
    for (auto stage = point.begin(); stage != point.end(); stage += 10) {
      const bool is_replanned = std::count(stage, stage + 3, 8) == 3;
      seconds *= is_replanned ? 0.5 : std::count(stage, stage + 10, kUsual) == 10 ? 1 : 1.2;
    }
    return seconds;
  };
  EXPECT_EQ(least_time(space, time, 60), std::pow(0.5, kStages));
}

TEST(Descent, ProposesEachLegalNeighbourOnceAndThenNothing) {
  Space space{.parameters = {{"x", {0, 1, 2}}, {"y", {false, true}}},
              .naive = {0, 0},
              .suggestions = {{0, 0}}};
  space.constraints = [](const Point& point) {
    return point[0] == 1 ? std::optional(Violation{"no", {0}}) : std::nullopt;
  };
  const Prior prior(space);
  Descent descent(space, prior);
  Random random(0);
  const auto any = [](const Point& /*point*/) { return true; };
  EXPECT_FALSE(descent.propose(any, random)) << "nothing has run";
  descent.learn({0, 0}, 1);
  std::multiset<Point> proposed;
  while (const auto proposal = descent.propose(any, random)) {
    proposed.insert(proposal->point);
    descent.learn(proposal->point, std::nullopt);
  }
  EXPECT_THAT(proposed, testing::ElementsAre(Point{0, 1}, Point{2, 0}));
}

}  // namespace
}  // namespace tuneyard
