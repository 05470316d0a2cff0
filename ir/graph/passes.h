// What is done to a graph before it is planned. All of it is deterministic.
#pragma once

#include <vector>

#include "ir/analysis.h"
#include "ir/graph/graph.h"

namespace tuneyard::graph {

/// Whether the node is there only to fail on bad data, as an assertion is. Such a node is not
/// random, and has no output that is read.
bool is_check(const Node& node);

/// For made-up data, which no check need accept. Each check becomes an operator that reads the same
/// values and cannot fail, so the plans of the two graphs are the same.
Graph without_checks(Graph graph);

/// Folds each batch norm into the convolution or linear layer before it, by way of new nodes on the
/// weights, unshares widenings, and drops the nodes that nothing needs, but no check. Values keep
/// their numbers.
Graph simplify(Graph graph);

/// With layouts that suit a CPU's kernels in the place of PyTorch's: channels innermost from one
/// convolution to the next, and no transposition that only eager's rules ask for. Values keep their
/// numbers, and inputs, weights and results their layouts. Nothing if no value changes.
std::optional<Graph> with_own_layouts(const Graph& graph);

/// Whether PyTorch rounds the node's float32 operands to TF32 on a GPU, under the settings
/// `precision`, as in "cudnn_tf32=0 matmul=high". cuDNN does unless it is told not to, and cuBLAS
/// only if it is told to.
bool may_use_tf32(const Node& node, const std::string& precision);
/// Whether cuBLAS may do its work on a GPU.
bool is_for_cublas(const Node& node);
/// Lets generated kernels do likewise for the nodes whose results are on a GPU.
std::shared_ptr<const Graph> with_precision(std::shared_ptr<const Graph> graph,
                                            const std::string& precision);

/// By node: it reads only frozen weights that are never written and other such nodes, is neither
/// random nor a check nor in a widening, and gives no result, so it can run once beforehand.
std::vector<bool> constant_nodes(const Graph& graph);
/// By value: its root is such a weight, or comes from such a node.
std::vector<bool> constant_values(const Graph& graph);

/// The roots that `nodes` compute and that another node reads, or that are results; ascending.
std::vector<int> escaping_roots(const Graph& graph, const std::vector<int>& nodes);

/// `nodes` as a graph of their own, in which node i is `nodes[i]`. Its weights are the constants
/// that they read, its inputs the other roots that they read, and its results their escaping roots,
/// all on `device`. It holds no name of the user's, so that equal regions have equal texts.
Graph subgraph(const Graph& graph, const std::vector<int>& nodes, const std::string& device);

/// The `Workload::kind` of a graph.
inline constexpr const char* kKind = "graph";

struct GraphAnalysis : Summary {
  std::shared_ptr<const Graph> graph;  ///< Simplified.
};

/// Its structure has the operators and their wiring, but no name, size or number. The signature has
/// the inputs' types and shapes, a digest of all else that is not a name or a range as `strides`,
/// and the workload's scalars. Throws InputError.
GraphAnalysis analyse_graph(const Workload& workload);

}  // namespace tuneyard::graph
