#include "tuner/budget.h"

#include <array>

#include "support/error.h"

namespace tuneyard {

Budget budget_of_level(int64_t level) {
  constexpr std::array<Budget, kHighestLevel + 1> kLevels{
      {{0, 0}, {16, 10}, {64, 30}, {256, 60}, {1024, 600}, {4096, 3600}}};
  if (level < 0 || level > kHighestLevel)
    throw InputError("the level is {}, but must be from 0 to {}", level, kHighestLevel);
  return kLevels.at(level);
}

Budget graph_budget_of_level(int64_t level) {
  constexpr int kKernels = 4;
  const Budget one = budget_of_level(level);
  return {kKernels * one.trials, kKernels * one.seconds};
}

}  // namespace tuneyard
