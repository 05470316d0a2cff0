#include "tuner/ranking.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace tuneyard {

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
