// A strategy that passes over candidates whose code it has seen before.
// It is slow enough to belong on a background thread.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kernels/mapper.h"
#include "tuner/strategy.h"

namespace tuneyard {

/// A candidate and its time; none if it failed or is still out.
using News = std::pair<Point, std::optional<double>>;

class Proposer {
 public:
  /// Throws InputError for an unknown strategy.
  Proposer(std::shared_ptr<const Mapper> mapper, const std::string& strategy, uint64_t seed);

  /// Fewer than `count` means that there are no more. In a hurry it generates no code, and leaves
  /// it to the workers to prune the repeats.
  std::vector<Point> propose(const std::vector<News>& news, int count, bool is_in_hurry);

 private:
  bool is_new_code(const Point& point);

  std::shared_ptr<const Mapper> mapper_;
  std::unique_ptr<Strategy> strategy_;
  std::set<Point> generated_;
  std::set<std::string> digests_;
};

}  // namespace tuneyard
