// Outputs in rotation, for timing a CPU's kernel as a caller who allocates them would find it.
#pragma once

#include <vector>

#include "harness/fixture.h"

namespace tuneyard {

/// An output that every call overwrites stays in the nearest cache that holds it. A new one does
/// not, so a schedule that skips prefetching it may win with the first and lose with the second.
class OutputRing {
 public:
  /// False if the outputs would be in the same cache either way: the nearest, or none.
  static bool matters_to(const Kernel& kernel);

  /// `fixture` must be in host memory, and outlive it. Its own outputs are one of the sets.
  explicit OutputRing(const Fixture& fixture);

  /// As `Fixture::arguments`, with the next set of outputs.
  const std::vector<void*>& next();

 private:
  TrialTensors spare_;
  std::vector<std::vector<void*>> arguments_;
  size_t calls_ = 0;
};

}  // namespace tuneyard
