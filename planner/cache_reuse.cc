#include "planner/cache_reuse.h"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/graph/passes.h"

namespace tuneyard::plan {
namespace {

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
