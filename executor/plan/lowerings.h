// A graph's regions as kernels, each of which is lowered once.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "ir/graph/bounded_lowering.h"

namespace tuneyard::plan {

struct GeneratedRegion : graph::Lowered {
  std::string id;  ///< A digest of its workload.
  std::shared_ptr<const Analysis> analysis;
  int64_t scratch_bytes = 0;  ///< Its temporaries, when they are fused as usual.
};

/// For one thread at a time.
class Lowerings {
 public:
  explicit Lowerings(std::shared_ptr<const graph::Graph> graph);

  const std::shared_ptr<const graph::Graph>& graph() const { return graph_; }
  /// The graph at sizes where what holds of its numbers holds at all sizes.
  const graph::Graph& generic() const { return bounded_ ? bounded_->generic() : *graph_; }
  bool is_constant_node(int node) const { return constant_nodes_[node]; }
  bool is_constant_value(int value) const { return constant_values_[value]; }

  /// Those of the graph with other typical sizes, or these if there are none. Throws InputError.
  Lowerings& at(const Shape& sizes);

  /// Those of the graph with layouts of its own, or these if that changes nothing.
  Lowerings& own_layouts();

  /// `nodes` are a group or a consecutive part of one.
  bool can_generate(const std::vector<int>& nodes);
  /// Throws InputError.
  std::shared_ptr<const GeneratedRegion> generated(
      const std::vector<int>& nodes, graph::Algorithm algorithm = graph::Algorithm::Plain);
  /// Whether `algorithm` applies to nodes that can be generated.
  bool offers(const std::vector<int>& nodes, graph::Algorithm algorithm);
  const std::vector<int>& escaping_roots(const std::vector<int>& nodes);

 private:
  std::shared_ptr<const graph::Graph> graph_;
  std::shared_ptr<const graph::BoundedLowering> bounded_;
  std::vector<bool> constant_nodes_;
  std::vector<bool> constant_values_;
  std::map<std::pair<std::vector<int>, graph::Algorithm>, std::shared_ptr<const GeneratedRegion>>
      generated_;
  std::set<std::vector<int>> refused_;
  std::map<std::string, std::shared_ptr<const GeneratedRegion>> firsts_;  // By id.
  std::map<std::vector<int>, std::vector<int>> escaping_;
  std::map<Shape, std::shared_ptr<Lowerings>> resized_;
  std::optional<std::shared_ptr<Lowerings>> own_layouts_;  // Null if it is these.
};

}  // namespace tuneyard::plan
