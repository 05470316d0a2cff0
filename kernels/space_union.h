// One space from two that have no parameter in common, with a switch between them.
#pragma once

#include <array>
#include <string>

#include "tunable/space.h"

namespace tuneyard {

/// The default and the naive point are the first space's. Both spaces must outlive it.
class SpaceUnion {
 public:
  /// `name` is the switch's, and `words` are its values.
  SpaceUnion(const std::string& name, const std::array<std::string, 2>& words, const Space& first,
             const Space& second);
  SpaceUnion(const SpaceUnion&) = delete;
  SpaceUnion& operator=(const SpaceUnion&) = delete;

  const Space& space() const { return space_; }
  /// 0 or 1.
  static int side_of(const Point& point) { return point[0]; }
  /// The point of that side's own space.
  Point part_of(const Point& point, int side) const;
  Point point_of(int side, const Point& part) const;

 private:
  std::array<const Space*, 2> sides_;
  std::array<int, 2> starts_;
  Space space_;
};

}  // namespace tuneyard
