#include "planner/simulator.h"

#include <algorithm>
#include <numeric>

#include "support/numbers.h"

namespace tuneyard::plan {
namespace {

/// What a call costs besides its steps. It also keeps a graph with none from taking no time.
constexpr double kCallSeconds = 1e-6;

Cost cost_of(const Program& program, const Step& step) {
  if (!step.is_transfer()) return program.plan.regions[step.region].cost;
  const TransferCost& link = program.plan.links[step.place];
  return {seconds_over(link, program.buffers[step.writes[0]].bytes), link.is_measured};
}

}  // namespace

double seconds_over(const TransferCost& link, int64_t bytes) {
  return link.latency + real(bytes) / link.bytes_per_second;
}

int64_t Simulation::total_bytes() const {
  return std::accumulate(peak_bytes.begin(), peak_bytes.end(), int64_t{0});
}

// Steps are in an order in which each comes after all that it waits for, so taking them in that
// order takes every event after its causes.
Simulation simulate(const Program& program, const PlanConfig& config) {
  Simulation result{.latency = kCallSeconds};
  std::vector<double> free_at(2 * program.plan.machine.size(), kCallSeconds);
  std::vector<double> busy(free_at.size());
  result.events.reserve(program.steps.size());
  for (const Step& step : program.steps) {
    double start = free_at[step.queue()];
    for (const int earlier : step.after) start = std::max(start, result.events[earlier].end);
    const Cost cost = cost_of(program, step);
    free_at[step.queue()] = start + cost.seconds;
    busy[step.queue()] += cost.seconds;
    result.events.push_back({start, start + cost.seconds, cost});
    result.latency = std::max(result.latency, start + cost.seconds);
  }
  result.interval = std::max(std::ranges::max(busy), result.latency / real(config.inflight));
  result.peak_bytes.resize(program.footprints.size());
  for (size_t place = 0; place < program.footprints.size(); ++place)
    result.peak_bytes[place] = program.footprints[place].peak(config.requests());
  return result;
}

}  // namespace tuneyard::plan
