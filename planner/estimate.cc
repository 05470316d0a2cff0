#include "planner/estimate.h"

#include <algorithm>

#include "kernels/cpu/target.h"
#include "kernels/gpu/target.h"
#include "support/numbers.h"

namespace tuneyard::plan {
namespace {

struct Rates {
  double operations;
  double bytes;
  double call_seconds;
};

/// An untuned contraction is seldom as fast as the library's, so one is not preferred unmeasured.
constexpr double kUntunedShare = 0.5;

Rates rates_of(const Place& place) {
  if (place.is_gpu()) {
    const double units = gpu::Target::of(place.hardware).multiprocessors;
    return {100e9 * units, 8e9 * units, 5e-6};
  }
  const double threads = place.is_known() ? cpu::Target::of(place.hardware).threads : 1;
  return {40e9 * threads, std::min(10e9 * threads, 100e9), 2e-6};
}

}  // namespace

double estimate_seconds(Lowerings& lowerings, const Region& region, const Place& place) {
  const graph::Graph& graph = *lowerings.graph();
  const Rates rates = rates_of(place);
  const bool is_generated = region.engine == Engine::Generated;
  double seconds = 0;
  for (const int index : region.nodes) {
    const graph::Node& node = graph.nodes[index];
    const double share = is_generated && graph::is_contraction(node) ? kUntunedShare : 1;
    seconds += graph::operations_of(graph, index) / rates.operations / share;
    if (is_generated) continue;
    for (const std::vector<int>& values : {node.inputs(), node.outputs}) {
      for (const int value : values)
        seconds += value < 0 ? 0 : real(graph.values[value].bytes()) / rates.bytes;
    }
    seconds += rates.call_seconds;
  }
  if (!is_generated) return seconds;
  return seconds + rates.call_seconds / 2 +
         work_of(lowerings.fragment(region.nodes)->analysis->kernel).bytes / rates.bytes;
}

}  // namespace tuneyard::plan
