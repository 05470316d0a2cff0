#pragma once

#include "tuner/strategy.h"

namespace tuneyard {

/// Every legal point, in order.
class ExhaustiveSearch final : public Strategy {
 public:
  using Strategy::Strategy;

 private:
  std::optional<Point> propose(int attempt) override;
  void step();

  std::optional<Point> next_ = Point(space().parameters.size());
};

}  // namespace tuneyard
