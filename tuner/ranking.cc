#include "tuner/ranking.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace tuneyard {
namespace {

/// An incumbent that is dropped by chance would show as a regression in a sweep.
constexpr double kClearLoss = 0.05;

bool may_replace(const Finalist& usual, const Finalist& one, bool is_incumbent) {
  const double noise = 2 * std::hypot(one.error, usual.error);
  const double allowance = is_incumbent ? kClearLoss + noise : kTie;
  if (usual.rotating_seconds > 0 && one.rotating_seconds > usual.rotating_seconds * (1 + allowance))
    return false;
  return is_incumbent || one.seconds * (1 + kTie + noise) < usual.seconds;
}

}  // namespace

Finalist choose_winner(std::vector<Finalist> finalists, const std::optional<Options>& incumbent,
                       const Options& usual) {
  invariant(!finalists.empty(), "no finalists");
  if (const auto found = std::ranges::find(finalists, usual, &Finalist::options);
      found != finalists.end()) {
    std::erase_if(finalists, [&, rival = *found](const Finalist& each) {
      return each.options != usual && !may_replace(rival, each, each.options == incumbent);
    });
  }
  const double fastest = std::ranges::min(finalists, {}, &Finalist::seconds).seconds;
  return std::ranges::min(finalists, {}, [&](const Finalist& each) {
    return std::tuple(each.seconds > fastest * (1 + kTie), each.options != incumbent, each.options);
  });
}

}  // namespace tuneyard
