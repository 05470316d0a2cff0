// Groups stand in a row, each at the place of one of its nodes, and read only from those before
// them. A node may move back to a group if all that it reads is ready there, and a group may move
// forward if nothing that it passes reads from it, so there is never a cycle.
#include <algorithm>
#include <map>
#include <numeric>

#include "ir/graph/passes.h"
#include "ir/graph/rules.h"
#include "ir/limits.h"

namespace tuneyard::graph {
namespace {

/// The C compiler's time grows faster than a kernel does.
constexpr int kMostUsualStatements = 64;
/// Pointers to a kernel's tensors must fit in a GPU's 4 KiB of parameters.
constexpr int kMostTensors = 250;

struct Group {
  std::vector<int> nodes;
  std::vector<int> readers;  // Nodes that read from it, its own too.
  std::vector<int> apart;    // Nodes that it reads from in a way that one kernel cannot.
  Footprint footprint;
  bool is_closed = true;
  int first = 0;                 // Of its nodes that are in no widening.
  int last_allowed = INT32_MAX;  // No later node may join.
  bool has_leader = false;       // That node is a contraction or a pooling.
  /// Of each node's result, if all but a leader are pointwise and they agree; else 0.
  int64_t elements = 0;
};

class Grouper {
 public:
  Grouper(const Graph& graph, Greed greed)
      : graph_(graph),
        greed_(greed),
        producers_(producers_of(graph)),
        groups_(graph.nodes.size()),
        places_(graph.nodes.size()),
        last_readers_(graph.values.size(), -1) {
    std::iota(places_.begin(), places_.end(), 0);
  }

  std::vector<std::vector<int>> run(const std::vector<Joining>& joining) {
    const std::vector<bool> constant = constant_nodes(graph_);
    for (int& producer : producers_) {
      if (producer >= 0 && constant[producer]) producer = -1;
    }
    gather_widenings(joining);
    for (int node = 0; node < count_of(groups_); ++node) {
      if (constant[node] || places_[node] != node) continue;
      start_group(node, joining[node]);
      place(node);
    }
    std::vector<std::vector<int>> result;
    for (Group& group : groups_) {
      if (!group.nodes.empty()) result.push_back(std::move(group.nodes));
    }
    return result;
  }

 private:
  int place_of(int node) {
    while (places_[node] != node) {
      places_[node] = places_[places_[node]];
      node = places_[node];
    }
    return node;
  }

  /// Puts each widening at its reader's place, if they can be one kernel.
  void gather_widenings(const std::vector<Joining>& joining) {
    std::map<int, std::vector<int>> widenings;  // By reader.
    for (int node = 0; const int reader : widening_readers(graph_)) {
      if (reader >= 0) widenings[reader].push_back(node);
      ++node;
    }
    for (const auto& [reader, nodes] : widenings) {
      const auto is_free = [&](int node) { return joining[node] == Joining::Free; };
      if (joining[reader] == Joining::Alone || !std::ranges::all_of(nodes, is_free) ||
          !kernel_of_node(graph_, reader, nodes).refusal().empty()) {
        continue;
      }
      groups_[reader].nodes = nodes;
      for (const int node : nodes) places_[node] = reader;
    }
  }

  /// The values that `node` and its widening read from other groups.
  std::vector<int> inputs_of(int node) const {
    std::vector<int> inputs;
    for (const int member : groups_[node].nodes) {
      for (const int id : graph_.nodes[member].inputs()) {
        if (!std::ranges::binary_search(groups_[node].nodes, producers_[graph_.root_of(id)]))
          inputs.push_back(id);
      }
    }
    return inputs;
  }

  void start_group(int index, Joining joining) {
    const Node& node = graph_.nodes[index];
    Group& group = groups_[index];
    const RegionBuilder kernel = kernel_of_node(graph_, index, group.nodes);
    const bool widens = !group.nodes.empty();
    group.nodes.push_back(index);
    group.first = index;
    if (!kernel.refusal().empty() || joining == Joining::Alone) return;
    const Family family = rule_for(node)->family;
    group.footprint = kernel.footprint();
    group.is_closed = family == Family::Attention && greed_ == Greed::Usual;
    group.has_leader = family == Family::Contraction || family == Family::Pooling;
    if (joining == Joining::Ends) group.last_allowed = index;
    if (group.has_leader || family == Family::Pointwise)
      group.elements = product(graph_.values[node.first_output()].shape);
    for (const int id : inputs_of(index)) {
      const Value& view = graph_.values[id];
      const int root = graph_.root_of(id);
      if (producers_[root] < 0) continue;
      if (family == Family::Gather || widens ||
          !axes_of_view(view.shape, view.strides, view.offset,
                        physical_extents(graph_.values[root]))) {
        group.apart.push_back(producers_[root]);
      }
    }
  }

  void place(int node) {
    std::vector<int> sources;
    std::vector<int> siblings;
    for (const int id : inputs_of(node)) {
      const int root = graph_.root_of(id);
      if (producers_[root] >= 0) {
        sources.push_back(place_of(producers_[root]));
        groups_[sources.back()].readers.push_back(node);
      }
      const int sibling = std::exchange(last_readers_[root], node);
      if (sibling >= 0 && sibling != node && shares_a_pass(place_of(sibling), node))
        siblings.push_back(place_of(sibling));
    }
    std::ranges::sort(sources, std::greater());
    std::ranges::sort(siblings, std::greater());
    const int ready = sources.empty() ? -1 : sources[0];
    if (ready >= 0) siblings.insert(siblings.begin(), ready);
    if (greed_ == Greed::All && last_open_ >= 0) siblings.push_back(place_of(last_open_));
    for (const int earlier : siblings) {
      if (earlier < ready || !can_merge(earlier, node)) continue;
      merge(node, earlier);
      break;
    }
    const int here = place_of(node);
    for (const int source : sources) {
      const auto is_not_passed = [&](int reader) {
        return place_of(reader) == source || place_of(reader) >= here;
      };
      if (source != here && can_merge(source, here) &&
          std::ranges::all_of(groups_[source].readers, is_not_passed)) {
        merge(source, here);
      }
    }
    if (!groups_[here].is_closed) last_open_ = std::max(last_open_, here);
  }

  /// Whether two groups that read the same tensor would do so in the same loop.
  bool shares_a_pass(int a, int b) const {
    return !groups_[a].has_leader && groups_[a].elements > 0 &&
           groups_[a].elements == groups_[b].elements;
  }

  bool can_merge(int first, int second) {
    const Group& a = groups_[first];
    const Group& b = groups_[second];
    if (a.nodes.empty() || a.is_closed || b.is_closed ||
        std::max(a.nodes.back(), b.nodes.back()) > std::min(a.last_allowed, b.last_allowed)) {
      return false;
    }
    const int statements = a.footprint.statements + b.footprint.statements;
    const int inputs = a.footprint.inputs + b.footprint.inputs;
    if (statements > (greed_ == Greed::Usual ? kMostUsualStatements : kMostTensors) ||
        inputs > kMostTensors || a.footprint.bytes + b.footprint.bytes > kMaxTensorBytes) {
      return false;
    }
    if (greed_ == Greed::Usual && (a.has_leader || b.has_leader)) {
      const Group& later = a.first < b.first ? b : a;
      if (later.has_leader || a.elements != b.elements) return false;
    }
    return std::ranges::none_of(a.apart, [&](int node) { return place_of(node) == second; }) &&
           std::ranges::none_of(b.apart, [&](int node) { return place_of(node) == first; });
  }

  void merge(int from, int into) {
    const Group moved = std::exchange(groups_[from], {});
    Group& group = groups_[into];
    places_[from] = into;
    group.nodes.insert(group.nodes.end(), moved.nodes.begin(), moved.nodes.end());
    std::ranges::sort(group.nodes);
    group.readers.insert(group.readers.end(), moved.readers.begin(), moved.readers.end());
    group.apart.insert(group.apart.end(), moved.apart.begin(), moved.apart.end());
    group.footprint.statements += moved.footprint.statements;
    group.footprint.inputs += moved.footprint.inputs;
    group.footprint.bytes += moved.footprint.bytes;
    group.first = std::min(group.first, moved.first);
    group.last_allowed = std::min(group.last_allowed, moved.last_allowed);
    group.has_leader = group.has_leader || moved.has_leader;
    if (group.elements != moved.elements) group.elements = 0;
  }

  const Graph& graph_;
  Greed greed_;
  std::vector<int> producers_;     // By value; -1 for a constant too.
  std::vector<Group> groups_;      // By place.
  std::vector<int> places_;        // By node: a step towards its group's place.
  std::vector<int> last_readers_;  // By root.
  int last_open_ = -1;
};

}  // namespace

std::vector<std::vector<int>> group_nodes(const Graph& graph, const std::vector<Joining>& joining,
                                          Greed greed) {
  invariant(joining.size() == graph.nodes.size(), "a joining for each node");
  return Grouper(graph, greed).run(joining);
}

}  // namespace tuneyard::graph
