// From finalists to a winner.
#pragma once

#include <optional>
#include <vector>

#include "tunable/space.h"

namespace tuneyard {

struct Finalist {
  Options options;
  double seconds = 0;
  double error = 0;             ///< As a share of that.
  double rotating_seconds = 0;  ///< As a `Measurement`'s.
};

/// Times this close to the fastest are a tie.
inline constexpr double kTie = 0.01;

/// The fastest of `finalists`, which may not be empty. In a tie the incumbent stays, and otherwise
/// the order of the options decides, so that noise does not. If the `usual` options are among them,
/// a newcomer must beat those by a tie and twice the error of the two times, and must at least tie
/// with them when the outputs rotate, where the incumbent must not lose clearly.
Finalist choose_winner(std::vector<Finalist> finalists, const std::optional<Options>& incumbent,
                       const Options& usual);

}  // namespace tuneyard
