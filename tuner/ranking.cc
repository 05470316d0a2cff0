#include "tuner/ranking.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace tuneyard {

Finalist choose_winner(const std::vector<Finalist>& finalists,
                       const std::optional<Options>& incumbent) {
  invariant(!finalists.empty(), "no finalists");
  const double fastest = std::ranges::min(finalists, {}, &Finalist::seconds).seconds;
  return std::ranges::min(finalists, {}, [&](const Finalist& each) {
    return std::tuple(each.seconds > fastest * (1 + kTie), each.options != incumbent, each.options);
  });
}

}  // namespace tuneyard
