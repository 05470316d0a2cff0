// Narrow weights are widened inside the operator that reads them. A widening is a chain of cheap
// operators, such as a cast, a zero point and a scale, from a stored tensor to a wider operand of a
// contraction or a lookup. Its results are never folded, and in a kernel they have no memory.
#pragma once

#include <map>
#include <vector>

#include "ir/graph/term.h"

namespace tuneyard::graph {

/// By node: the contraction or lookup in whose operands' widening it is, or -1.
std::vector<int> widening_readers(const Graph& graph);

/// Gives each reader of a shared widening a copy of it, which may leave the original unread.
void unshare_widenings(Graph& graph);

/// The roots of a kernel that are formulas, which take the place of each read of them.
class InlinedRoots {
 public:
  explicit InlinedRoots(const Graph& graph) : graph_(graph) {}

  /// Says that `root` will be one.
  void expect(int root) { formulas_[root]; }
  bool has(int root) const { return formulas_.contains(root); }
  void define(int root, const Domain& domain, const Term& value) {
    formulas_[root] = {domain, value};
  }

  /// Of any view of such a root. `expand` must see each term that reads it.
  TensorRef read(int value, ScalarType type) const;

  /// `term` with the formulas written out. An index of `reduced` that runs through several axes of
  /// a formula, such as its groups and their elements, is split in `reduced` too.
  Term expand(Term term, const Domain& domain, Domain& reduced) const;

 private:
  struct Formula {
    Domain domain;
    Term value;
  };
  class Expander;

  const Graph& graph_;
  std::map<int, Formula> formulas_;  // By root.
};

}  // namespace tuneyard::graph
