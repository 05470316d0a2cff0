#include "tuner/proposer.h"

#include <gmock/gmock.h>

namespace tuneyard::test {
namespace {

TEST(Proposer, MakesARelatedSearchsWinnerLegalBeforeItTriesIt) {
  const std::vector<OptionValue> sizes{1, 2, 4, 8, 16, 32, 64, 128};
  const auto space = std::make_shared<Space>(
      Space{.parameters = {{"rows", sizes}, {"columns", sizes}},
            .naive = {0, 0},
            .suggestions = {{1, 1}},
            .constraints = [](const Point& point) {
              return point[0] > 4 ? std::optional(Violation{"it is too large", {0}}) : std::nullopt;
            }});
  const Options theirs{{"rows", 1024}, {"columns", 60}};
  ASSERT_EQ(space->nearest(theirs), (Point{7, 6}));
  Proposer proposer(space, {.strategy = "model", .related = {{{space->nearest(theirs), 1e-3}}}});
  const std::vector<Point> points = proposer.propose({}, {.count = 4, .trials_left = 20}).points;
  EXPECT_THAT(points, testing::Contains(space->adapt(theirs)));
  for (const Point& point : points) EXPECT_TRUE(space->is_legal(point));
}

}  // namespace
}  // namespace tuneyard::test
