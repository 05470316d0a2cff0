// A def with bounds may have winners for several sizes, each of which is a workload of its own. A
// call gets that of the nearest, so the ranges are cut wherever the winners differ.
#pragma once

#include <optional>
#include <vector>

#include "cache/records.h"
#include "runtime/api/problem.h"

namespace tuneyard::tc {

/// The sizes at which a search is made besides the problem's own, and how they share its budget:
/// first some that are far apart, and then between those whose winners differ.
class SizeSearch {
 public:
  /// The problem must outlive it. If its def has no bounds, or the budget is small, there are none.
  SizeSearch(const Problem& problem, const Budget& budget);

  Budget own_budget() const { return own_budget_; }
  Budget other_budget() const { return other_budget_; }

  /// `winner` is that of the latest search, the first being at the problem's own sizes; nothing if
  /// it has failed. Gives the next workload to search, if any.
  std::optional<Workload> next(std::optional<Options> winner);

 private:
  struct Searched {
    Shape sizes;
    std::optional<Options> winner;
  };

  void add(const Shape& sizes, double least_ratio);
  void add_middles();

  const Problem& problem_;
  Budget own_budget_;
  Budget other_budget_;
  size_t most_ = 1;
  std::vector<Searched> all_;  // In the order of their searches.
  size_t done_ = 0;
  bool has_middles_ = false;
};

/// A key like `own`, for other sizes that have a winner.
struct TunedSize {
  int64_t product = 0;
  Key key;
};

/// Those of `relatives` that differ from `own` in the bounded sizes alone, the nearest first.
std::vector<TunedSize> other_tuned_sizes(const Kernel& kernel, const Key& own,
                                         const std::vector<WinnerRecord>& relatives);

/// The least product that is nearer to `above` than to `below`, on a scale of logarithms.
int64_t cut_between(int64_t below, int64_t above);

}  // namespace tuneyard::tc
