#include "planner/ranges.h"

#include <algorithm>
#include <cmath>

#include "ir/graph/sizes.h"
#include "support/numbers.h"

namespace tuneyard::plan {
namespace {

constexpr int kMostRanges = 3;
/// A range spans at least this factor in the product of the sizes.
constexpr double kLeastSpan = 3;
/// Nothing is tuned further than this factor from the typical sizes' product. Bounds that nobody
/// has stated may be so wide that one call would take the whole budget.
constexpr double kReach = 32;

/// The greatest sizes up to `sizes` that meet the graph's conditions, if any are near.
std::optional<Shape> nearest_possible(const graph::Graph& graph, const Shape& sizes) {
  constexpr int64_t kTries = 128;
  for (int64_t less = 0; less < kTries; ++less) {
    for (size_t moved = 0; moved <= sizes.size(); ++moved) {
      Shape tried = sizes;
      for (size_t i = 0; i < tried.size(); ++i) {
        if (moved == i || moved == sizes.size())
          tried[i] = std::max(tried[i] - less, graph.sizes[i].least);
      }
      if (complaint_about(graph, tried).empty()) return tried;
    }
  }
  return std::nullopt;
}

}  // namespace

Shape sizes_to_plan_for(const graph::Graph& graph, const PlanConfig& config) {
  if (!config.has_budget() || graph.sizes.empty()) return typical_sizes(graph);
  Shape widest(graph.sizes.size());
  std::ranges::transform(graph.sizes, widest.begin(), &graph::Size::most);
  if (auto possible = nearest_possible(graph, widest)) return *possible;
  throw InputError("a memory budget needs bounds whose ends are sizes that the model can have");
}

std::optional<Shape> sizes_between(const graph::Graph& graph, const Shape& low, const Shape& high,
                                   double share) {
  Shape sizes(low.size());
  for (size_t i = 0; i < sizes.size(); ++i)
    sizes[i] = std::llround(real(low[i]) * std::pow(real(high[i]) / real(low[i]), share));
  return nearest_possible(graph, sizes);
}

std::vector<Shape> sizes_to_tune_for(const graph::Graph& graph, const PlanConfig& config) {
  const Shape one = sizes_to_plan_for(graph, config);
  if (one.empty() || config.has_budget()) return {one};
  const double reach = std::pow(kReach, 1 / real(std::ssize(one)));
  Shape low;
  Shape high;
  double span = 1;
  for (const auto& [name, least, most, typical] : graph.sizes) {
    low.push_back(std::max<int64_t>(least, std::llround(real(typical) / reach)));
    high.push_back(std::min<int64_t>(most, std::llround(real(typical) * reach)));
    span *= real(high.back()) / real(low.back());
  }
  const int count = std::min(static_cast<int>(std::log(span) / std::log(kLeastSpan)), kMostRanges);
  std::vector<Shape> all;
  for (int range = 0; count > 1 && range < count; ++range) {
    const auto sizes = sizes_between(graph, low, high, (range + 0.5) / count);
    if (sizes && (all.empty() || product(*sizes) > product(all.back()))) all.push_back(*sizes);
  }
  return all.empty() ? std::vector<Shape>{one} : all;
}

}  // namespace tuneyard::plan
