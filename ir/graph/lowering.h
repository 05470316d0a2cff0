// From a graph's operators to the kernel language.
#pragma once

#include <vector>

#include "ir/analysis.h"
#include "ir/graph/packing.h"

namespace tuneyard::graph {

/// Why no kernel can have this node, with these arguments and types; empty if one can.
std::string_view refusal_of(const Graph& graph, int node);
inline bool can_lower(const Graph& graph, int node) { return refusal_of(graph, node).empty(); }

/// Whether it is a matrix product, a convolution or an attention.
bool is_contraction(const Node& node);

/// The products that are summed for each element of a contraction's result.
double terms_of(const Graph& graph, const Node& node);

/// Roughly, for ranking plans that have not been measured.
double operations_of(const Graph& graph, int node);

/// A formula is a number more than another one, or than 0 if there is no other.
struct Tie {
  int formula = 0;
  int other = kNoFormula;
  double difference = 0;
};

/// How a kernel computes a contraction. All but the first are for CPUs.
enum class Algorithm : uint8_t {
  Plain,
  Blocked,   ///< Its constant weights lie in blocks of 16 features, ready to be streamed.
  Winograd,  ///< See winograd.h.
};

/// "plain", "blocked" or "winograd".
std::string_view name_of(Algorithm algorithm);
/// Throws InputError.
Algorithm algorithm_named(std::string_view name);

/// Nodes as one kernel. Its tensors are values without their axes of extent 1.
struct Lowered {
  struct Input {
    int value = 0;    ///< It may be a view; the kernel gets the address of its first element.
    Packing packing;  ///< If not empty, the value is a constant, and the kernel wants this copy.
  };

  Workload workload;  ///< It holds no name of the user's, and equal regions have equal ones.
  std::vector<Input> inputs;
  std::vector<int> outputs;  ///< The escaping roots, which it writes in their own layout.
  /// These two are only for a graph with sizes. By input: the value's axes, in the kernel's order.
  std::vector<std::vector<int>> input_axes;
  /// By the name of each size with bounds. A size that no input has is the extent of a further
  /// input of bools, which is never read.
  std::map<std::string, int> formulas;
  /// What it takes for granted of the graph's formulas.
  std::vector<Tie> ties;
  Algorithm algorithm = Algorithm::Plain;  ///< The one that was asked for, if it applies.
};

/// `nodes` ascend, and are a group or any consecutive part of one. Throws InputError if they cannot
/// be one kernel.
Lowered lower(const Graph& graph, const std::vector<int>& nodes,
              Algorithm algorithm = Algorithm::Plain);

/// How a node may be grouped.
enum class Joining : uint8_t {
  Free,
  Ends,   ///< No later node joins its group.
  Alone,  ///< It is a group of its own.
};

enum class Greed : uint8_t {
  Usual,  ///< A group has at most one contraction or pooling, which only its widening precedes.
  All,    ///< As few groups as the language's limits allow.
};

/// Every node that is not constant, in groups that can each be one kernel, apart from nodes that
/// cannot be lowered, which are alone. Nodes ascend within a group. The groups are in an order in
/// which they can run, which keeps that of the random nodes. `joining` is by node.
std::vector<std::vector<int>> group_nodes(const Graph& graph, const std::vector<Joining>& joining,
                                          Greed greed);

}  // namespace tuneyard::graph
