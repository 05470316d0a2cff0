#pragma once

#include "tuner/strategy.h"

namespace tuneyard {

/// Learns nothing: the baseline that other strategies have to beat.
class RandomSearch final : public Strategy {
 public:
  using Strategy::Strategy;

 private:
  std::optional<Point> propose(int /*attempt*/) override { return space().sample(random()); }
};

}  // namespace tuneyard
