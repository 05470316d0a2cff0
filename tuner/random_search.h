#pragma once

#include "tuner/strategy.h"

namespace tuneyard {

/// Learns nothing: the baseline that other strategies have to beat.
class RandomSearch final : public Strategy {
 public:
  using Strategy::Strategy;

 private:
  Point propose(int /*attempt*/) override { return space().sample(random()); }
  void learn(const Point& /*point*/, std::optional<double> /*seconds*/) override {}
};

}  // namespace tuneyard
