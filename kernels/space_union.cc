#include "kernels/space_union.h"

#include <algorithm>

#include "support/numbers.h"

namespace tuneyard {

SpaceUnion::SpaceUnion(const Switch& choice, const Space& first, const Space& second)
    : sides_{&first, &second}, starts_{1, 1 + count_of(first.parameters)} {
  space_.parameters = {{choice.name, {choice.words[0], choice.words[1]}, true}};
  space_.naive = {0};
  for (const Space* side : sides_) {
    std::ranges::copy(side->parameters, std::back_inserter(space_.parameters));
    std::ranges::copy(side->naive, std::back_inserter(space_.naive));
  }
  for (int i = starts_[1]; i < count_of(space_.parameters); ++i)
    space_.parameters[i].name.insert(0, choice.prefix);
  // In turns, so that a short search tries both.
  for (size_t i = 0; i < std::max(first.suggestions.size(), second.suggestions.size()); ++i) {
    for (const int side : {choice.usual, 1 - choice.usual}) {
      if (i < sides_[side]->suggestions.size())
        space_.suggestions.push_back(point_of(side, sides_[side]->suggestions[i]));
    }
  }
  space_.relevance = [this](const Point& point) {
    const int side = side_of(point);
    std::vector<bool> relevant(point.size());
    relevant[0] = true;
    const std::vector<bool> own = sides_[side]->relevant_at(part_of(point, side));
    std::copy(own.begin(), own.end(), relevant.begin() + starts_[side]);
    return relevant;
  };
  space_.constraints = [this](const Point& point) {
    const int side = side_of(point);
    std::optional<Violation> violation = sides_[side]->violation_at(part_of(point, side));
    if (!violation) return violation;
    for (int& parameter : violation->parameters) parameter += starts_[side];
    return violation;
  };
  if (first.guide.replans && second.guide.replans) join_guides();
}

void SpaceUnion::join_guides() {
  space_.guide.estimate = [this](const Point& point) {
    const int side = side_of(point);
    return sides_[side]->guide.estimate(part_of(point, side));
  };
  space_.guide.stakes = [this](const Point& point) {
    const int side = side_of(point);
    std::vector<double> stakes(point.size(), 1);
    std::ranges::copy(sides_[side]->guide.stakes(part_of(point, side)),
                      stakes.begin() + starts_[side]);
    return stakes;
  };
  space_.guide.replans = [this](const Point& point) {
    const int side = side_of(point);
    std::vector<Point> points = sides_[side]->guide.replans(part_of(point, side));
    for (Point& each : points) each = point_of(side, each);
    return points;
  };
}

Point SpaceUnion::part_of(const Point& point, int side) const {
  const auto first = point.begin() + starts_[side];
  return {first, first + count_of(sides_[side]->parameters)};
}

Point SpaceUnion::point_of(int side, const Point& part) const {
  Point point{side};
  for (const int each : {0, 1})
    std::ranges::copy(each == side ? part : sides_[each]->default_point(),
                      std::back_inserter(point));
  return point;
}

}  // namespace tuneyard
