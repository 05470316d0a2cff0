#pragma once

#include <utility>
#include <vector>

#include "tuner/strategy.h"

namespace tuneyard {

/// A steady-state genetic algorithm: it has no generations to wait for, so it can breed while
/// trials are still out. It starts from the space's suggestions and a few random points.
class GeneticSearch final : public Strategy {
 public:
  using Strategy::Strategy;

 private:
  std::optional<Point> propose(int attempt) override;
  void learn(const Point& point, std::optional<double> seconds) override;

  const Point& pick_parent();
  void cross(Point& child, const Point& other);
  void mutate(Point& child);

  std::vector<std::pair<double, Point>> population_;  // Fastest first.
  size_t proposed_ = 0;
};

}  // namespace tuneyard
