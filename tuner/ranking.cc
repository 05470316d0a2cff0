#include "tuner/ranking.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/numbers.h"
#include "support/statistics.h"

namespace tuneyard {

double error_of_median(const std::vector<double>& samples) {
  // For normal noise, this share of the range of the middle half is the error of one sample.
  constexpr double kErrorInSpread = 0.93;
  // The samples of one turn share their noise.
  constexpr double kSamplesInTurn = 3;
  return kErrorInSpread * relative_spread(samples) /
         std::sqrt(std::max(count_of(samples) / kSamplesInTurn, 1.0));
}

Finalist choose_winner(std::vector<Finalist> finalists, const std::optional<Options>& incumbent,
                       const Options& usual) {
  invariant(!finalists.empty(), "no finalists");
  if (const auto found = std::ranges::find(finalists, usual, &Finalist::options);
      found != finalists.end()) {
    std::erase_if(finalists,
                  [&, seconds = found->seconds, error = found->error](const Finalist& each) {
                    return each.options != usual && each.options != incumbent &&
                           each.seconds * (1 + kTie + 2 * std::hypot(each.error, error)) >= seconds;
                  });
  }
  const double fastest = std::ranges::min(finalists, {}, &Finalist::seconds).seconds;
  return std::ranges::min(finalists, {}, [&](const Finalist& each) {
    return std::tuple(each.seconds > fastest * (1 + kTie), each.options != incumbent, each.options);
  });
}

}  // namespace tuneyard
