#include "tunable/budget.h"

#include <array>

#include "support/error.h"

namespace tuneyard {

Budget budget_of_level(int64_t level, bool is_planned) {
  constexpr std::array<Budget, kHighestLevel + 1> kLevels{
      {{0, 0}, {16, 10}, {64, 30}, {256, 60}, {1024, 600}, {4096, 3600}}};
  if (level < 0 || level > kHighestLevel)
    throw InputError("the level is {}, but must be from 0 to {}", level, kHighestLevel);
  const Budget& one = kLevels.at(level);
  const int kernels = is_planned ? 4 : 1;
  return {kernels * one.trials, kernels * one.seconds};
}

}  // namespace tuneyard
