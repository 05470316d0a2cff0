#include "planner/estimate.h"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/graph/passes.h"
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

/// An untuned contraction seldom computes as fast as the library's.
constexpr double kUntunedShare = 0.5;
/// It packs nothing, where the library packs both operands.
constexpr double kBlockedShare = 1.1;
/// Of the direct sum's operations it needs 4 in 9, and its transforms.
constexpr double kWinogradShare = 1.8;
/// Without AVX-512, LibTorch has only plain loops for a contraction in 16 bits.
constexpr double kPlainLoopsShare = 0.2;

/// Of the usual rate of arithmetic, for the node at `position`.
double share_of(const graph::Graph& graph, const Region& region, int position, const Place& place) {
  const graph::Node& node = graph.nodes[region.nodes[position]];
  if (!graph::is_contraction(node)) return 1;
  if (region.algorithm == graph::Algorithm::Blocked) return kBlockedShare;
  if (region.algorithm == graph::Algorithm::Winograd) return kWinogradShare;
  // What comes before a contraction widens its operands, of which LibTorch would make copies.
  if (region.engine == Engine::Generated) return position > 0 ? 1 : kUntunedShare;
  const bool is_narrow =
      node.outputs[0] != graph::kNoValue && graph.values[node.outputs[0]].element_bytes == 2;
  const bool is_plain = is_narrow && !place.is_gpu() && place.is_known() &&
                        cpu::Target::of(place.hardware).isa.vector_bits < 512;
  return is_plain ? kPlainLoopsShare : 1;
}

Rates rates_of(const Place& place) {
  if (place.is_gpu()) {
    const double units = gpu::Target::of(place.hardware).multiprocessors;
    return {100e9 * units, 8e9 * units, 5e-6};
  }
  const double threads = place.is_known() ? cpu::Target::of(place.hardware).threads : 1;
  return {40e9 * threads, std::min(10e9 * threads, 100e9), 2e-6};
}

/// By root, the bytes that `nodes` read and do not compute.
std::map<int, int64_t> reads_of(const graph::Graph& graph, const std::vector<int>& nodes) {
  std::map<int, int64_t> reads;
  for (const int node : nodes) {
    for (const int value : graph.nodes[node].inputs()) {
      int64_t& bytes = reads[graph.root_of(value)];
      bytes = std::max(bytes, graph.values[value].bytes());
    }
  }
  for (const int node : nodes) {
    for (const int root : graph.nodes[node].outputs) reads.erase(root);
  }
  return reads;
}

}  // namespace

double estimate_seconds(Lowerings& lowerings, const Region& region, const Place& place) {
  const graph::Graph& graph = *lowerings.graph();
  const Rates rates = rates_of(place);
  const bool is_generated = region.engine == Engine::Generated;
  double seconds = 0;
  double contracting = 0;
  for (int position = 0; const int index : region.nodes) {
    const graph::Node& node = graph.nodes[index];
    const double own = graph::operations_of(graph, index) / rates.operations /
                       share_of(graph, region, position++, place);
    seconds += own;
    if (graph::is_contraction(node)) contracting += own;
    if (is_generated) continue;
    for (const std::vector<int>& values : {node.inputs(), node.outputs}) {
      for (const int value : values)
        seconds += value < 0 ? 0 : real(graph.values[value].bytes()) / rates.bytes;
    }
    seconds += rates.call_seconds;
  }
  if (!is_generated) return seconds;
  const double moving =
      work_of(lowerings.generated(region.nodes, region.algorithm)->analysis->kernel).bytes /
      rates.bytes;
  // A CPU's kernel computes while it streams its operands, where the library first packs them.
  const double overlap = place.is_gpu() ? 0 : std::min(contracting, moving);
  return seconds + moving - overlap + rates.call_seconds / 2;
}

std::vector<bool> cold_groups(const graph::Graph& graph,
                              const std::vector<std::vector<int>>& groups, int64_t cache_bytes) {
  std::vector<bool> is_cold(groups.size());
  std::vector<std::map<int, int64_t>> reads;
  std::vector<std::vector<int>> writes;
  for (const std::vector<int>& nodes : groups) {
    reads.push_back(reads_of(graph, nodes));
    writes.push_back(graph::escaping_roots(graph, nodes));
  }
  int64_t traffic = 0;
  std::map<int, int64_t> used_at;  // By root, the traffic before its latest use.
  // The first call leaves the cache as each later one finds it.
  for (int call = 0; call < 2; ++call) {
    for (size_t group = 0; group < groups.size(); ++group) {
      int64_t balance = 0;
      const int64_t start = traffic;
      for (const auto& [root, bytes] : reads[group]) {
        balance += start - used_at[root] > cache_bytes ? bytes : -bytes;
        used_at[root] = std::exchange(traffic, traffic + bytes);
      }
      for (const int root : writes[group])
        used_at[root] = std::exchange(traffic, traffic + graph.values[root].bytes());
      is_cold[group] = balance > 0;
    }
  }
  return is_cold;
}

}  // namespace tuneyard::plan
