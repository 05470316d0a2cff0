// One space from two with a switch between them.
#pragma once

#include <array>
#include <string>

#include "tunable/space.h"

namespace tuneyard {

/// The naive point is the first space's. Both spaces must outlive it.
class SpaceUnion {
 public:
  struct Switch {
    std::string name;
    std::array<std::string, 2> words;
    int usual = 0;       ///< The side that has the default.
    std::string prefix;  ///< For the names of the second space's parameters.
  };

  SpaceUnion(const Switch& choice, const Space& first, const Space& second);
  SpaceUnion(const SpaceUnion&) = delete;
  SpaceUnion& operator=(const SpaceUnion&) = delete;

  const Space& space() const { return space_; }
  /// 0 or 1.
  static int side_of(const Point& point) { return point[0]; }
  /// The point of that side's own space.
  Point part_of(const Point& point, int side) const;
  Point point_of(int side, const Point& part) const;

 private:
  void join_guides();

  std::array<const Space*, 2> sides_;
  std::array<int, 2> starts_;
  Space space_;
};

}  // namespace tuneyard
