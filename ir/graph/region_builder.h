// Collects the inputs and statements of a region's kernel, and makes its workload.
#pragma once

#include "ir/graph/lowering.h"
#include "ir/graph/term.h"
#include "ir/graph/widening.h"

namespace tuneyard::graph {

/// How much of the language's limits some nodes take.
struct Footprint {
  int statements = 0;
  int inputs = 0;
  int64_t bytes = 0;
};

/// The features in a block of weights: a cache line of float32, and whole vectors on any CPU.
inline constexpr int64_t kFeaturesInBlock = 16;

/// What a kernel cannot do becomes its `refusal`. Its functions then still return, with stand-ins.
class RegionBuilder {
 public:
  /// `constants` is by value; if it is empty, no weight is packed.
  RegionBuilder(const Graph& graph, std::vector<int> nodes, std::vector<bool> constants = {},
                Algorithm algorithm = Algorithm::Plain)
      : graph_(graph),
        nodes_(std::move(nodes)),
        constants_(std::move(constants)),
        wanted_(algorithm) {}

  const Graph& graph() const { return graph_; }
  const Footprint& footprint() const { return footprint_; }
  /// The first reason why there can be no such kernel; empty if there is none.
  std::string_view refusal() const { return refusal_; }
  /// Refuses unless `holds`. False if it has refused, now or before.
  bool require(bool holds, const char* reason);

  /// Gives the result of `node`, a part of a widening, no tensor. Its readers compute it.
  void inline_node(int node) { inlined_.expect(graph_.nodes[node].outputs[0]); }

  /// Refuses a value that a kernel cannot take as PyTorch does.
  ScalarType type_of(const Value& value);
  /// Makes `value` an input, unless its root has been defined.
  TensorRef read(int value);
  /// Likewise, but if it is a constant, asks for a copy with `axis` innermost.
  TensorRef read_packed(int value, int axis);
  /// For large constant filters, a copy whose first axis is split into blocks, and which has an
  /// axis more. Each block lies in one piece, so that it can be streamed from memory. Nothing for
  /// others.
  std::optional<TensorRef> read_split(int value);
  bool wants(Algorithm algorithm) const { return algorithm == wanted_ && refusal_.empty(); }
  void use_wanted_algorithm() { used_ = wanted_; }
  /// Whether they are constant, and no narrower than what is computed with.
  bool can_block(int weights) const;
  /// For the wanted algorithm: a copy of `weights` whose axis `features` is in blocks.
  /// `order` has its axes from the outside in, with `features` for the blocks.
  TensorRef read_blocked(int weights, int features, const std::vector<int>& order,
                         bool is_winograd = false);
  /// Says that the made-up elements of `tensor`, if it is an input, must be from 0 to `end` - 1.
  void limit_values(const TensorRef& tensor, int64_t end);

  /// The indices for `root`'s statement. If the region reads it only through a view that splits its
  /// axes, they are split likewise, so that the readers can be an epilogue.
  Domain domain_of(int root) const;

  /// A new tensor of `value`'s type. At each element of `domain` it has `value`, or the `reduction`
  /// of that over `reduced`.
  TensorRef add(const Domain& domain, const Term& value, std::optional<Op> reduction = {},
                const Domain& reduced = {});
  /// Gives `root` its elements. `domain` must be in its layout.
  void define(int root, const Domain& domain, const Term& value);

  Lowered finish(const std::vector<int>& outputs);

 private:
  struct Input {
    Lowered::Input source;
    TensorRef tensor;
    Shape extents;
    Shape strides;
    int64_t values_end = 0;
  };

  struct Assignment {
    Term target;
    Domain domain;
    Term value;
    std::optional<Op> reduction;
    Domain reduced;
    bool is_output = false;
    int home = 0;  // The statement of which it is a `where` name, or else its own number.
  };

  bool can_pack(int value) const;
  TensorRef input(int value, const Packing& packing);
  void bind_pointwise_chains();
  std::string statement_text(int index, const std::map<int64_t, std::string>& sizes) const;

  const Graph& graph_;
  std::vector<int> nodes_;
  std::vector<bool> constants_;
  Algorithm wanted_;
  Algorithm used_ = Algorithm::Plain;
  std::vector<Input> inputs_;
  std::vector<Assignment> statements_;
  std::map<int, int> defined_;  // The statement of each root.
  InlinedRoots inlined_{graph_};
  Footprint footprint_;
  std::string_view refusal_;
};

}  // namespace tuneyard::graph
