// From finalists to a winner.
#pragma once

#include <optional>
#include <vector>

#include "tunable/space.h"

namespace tuneyard {

struct Finalist {
  Options options;
  double seconds = 0;
};

/// Times this close to the fastest are a tie.
inline constexpr double kTie = 0.01;

/// The fastest of `finalists`, which may not be empty. In a tie the incumbent stays, and otherwise
/// the order of the options decides, so that noise does not.
Finalist choose_winner(const std::vector<Finalist>& finalists,
                       const std::optional<Options>& incumbent);

}  // namespace tuneyard
