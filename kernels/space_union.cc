#include "kernels/space_union.h"

#include <algorithm>

#include "support/numbers.h"

namespace tuneyard {

SpaceUnion::SpaceUnion(const std::string& name, const std::array<std::string, 2>& words,
                       const Space& first, const Space& second)
    : sides_{&first, &second}, starts_{1, 1 + count_of(first.parameters)} {
  space_.parameters = {{name, {words[0], words[1]}, true}};
  space_.naive = {0};
  for (const Space* side : sides_) {
    std::ranges::copy(side->parameters, std::back_inserter(space_.parameters));
    std::ranges::copy(side->naive, std::back_inserter(space_.naive));
  }
  // In turns, so that a short search tries both.
  for (size_t i = 0; i < std::max(first.suggestions.size(), second.suggestions.size()); ++i) {
    for (const int side : {0, 1}) {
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
