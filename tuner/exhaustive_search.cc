#include "tuner/exhaustive_search.h"

#include "support/numbers.h"

namespace tuneyard {

void ExhaustiveSearch::step() {
  Point& point = *next_;
  for (int i = count_of(point) - 1; i >= 0; --i) {
    if (++point[i] < count_of(space().parameters[i].values)) return;
    point[i] = 0;
  }
  next_.reset();
}

std::optional<Point> ExhaustiveSearch::propose(int attempt) {
  // Across a long stretch with nothing legal, devices get random points rather than none.
  constexpr int kLongestStretch = 2000;
  constexpr int kMostRandomAttempts = 8;
  for (int steps = 0; next_; ++steps) {
    if (steps == kLongestStretch && attempt < kMostRandomAttempts) return space().sample(random());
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

}  // namespace tuneyard
