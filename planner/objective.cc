#include "planner/objective.h"

#include <algorithm>

#include "support/text.h"

namespace tuneyard::plan {
namespace {

/// Whatever the objective, the faster of two equals wins.
constexpr double kTieBreak = 1e-9;

PlanConfig::Weights weights_of(const PlanConfig& config) {
  switch (config.objective) {
    case Objective::Latency: return {1, 0, 0};
    case Objective::Throughput: return {0, 1, 0};
    case Objective::Memory: return {0, 0, 1};
    case Objective::Balanced: return {1, 0, 1};
    case Objective::Weighted: break;
  }
  return config.weights;
}

double ratio(double value, double least) {
  return value == least ? 1 : value / std::max(least, 1e-12);
}

}  // namespace

std::vector<double> scores_of(const std::vector<Metrics>& all, const PlanConfig& config) {
  std::vector<double> scores(all.size());
  if (all.empty()) return scores;
  const auto least = [&](double Metrics::* term) { return std::ranges::min(all, {}, term).*term; };
  const Metrics best{least(&Metrics::latency), least(&Metrics::interval), least(&Metrics::bytes)};
  const auto [latency, throughput, memory] = weights_of(config);
  for (size_t i = 0; i < all.size(); ++i) {
    const double slowness = ratio(all[i].latency, best.latency);
    scores[i] = (latency * slowness + throughput * ratio(all[i].interval, best.interval) +
                 memory * ratio(all[i].bytes, best.bytes)) /
                    (latency + throughput + memory) +
                kTieBreak * (slowness - 1);
  }
  return scores;
}

std::string why_behind(const Metrics& loser, const Metrics& winner, const PlanConfig& config) {
  const auto [latency, throughput, memory] = weights_of(config);
  std::vector<std::string> reasons;
  if (throughput > 0 && loser.interval > winner.interval) {
    reasons.push_back(
        fmt::format("it has {:.2f}x the throughput", ratio(winner.interval, loser.interval)));
  }
  if (memory > 0 && loser.bytes > winner.bytes)
    reasons.push_back(fmt::format("it needs {:.2f}x the memory", ratio(loser.bytes, winner.bytes)));
  if ((latency > 0 || reasons.empty()) && loser.latency > winner.latency)
    reasons.push_back(
        fmt::format("it takes {:.2f}x as long", ratio(loser.latency, winner.latency)));
  return reasons.empty() ? "it is no better" : join(reasons, ", and ");
}

}  // namespace tuneyard::plan
