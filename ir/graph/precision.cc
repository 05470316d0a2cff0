// Where PyTorch's settings trade precision for speed.
#include <algorithm>

#include "ir/graph/lowering.h"
#include "ir/graph/passes.h"
#include "support/text.h"

namespace tuneyard::graph {
namespace {

bool is_named(const Node& node, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words,
                             [&](auto word) { return node.op.find(word) != std::string::npos; });
}

}  // namespace

bool is_for_cublas(const Node& node) {
  return is_named(node, {"mm", "linear", "matmul", "einsum", "attention", "conv"});
}

bool may_use_tf32(const Node& node, const std::string& precision) {
  const std::vector<std::string> settings = split(precision, ' ');
  if (std::ranges::count(settings, "matmul=high") > 0 && is_for_cublas(node)) return true;
  return std::ranges::count(settings, "cudnn_tf32=0") == 0 &&
         is_named(node, {"conv", "lstm", "gru", "rnn"});
}

std::shared_ptr<const Graph> with_precision(std::shared_ptr<const Graph> graph,
                                            const std::string& precision) {
  const bool is_cudnn_exact = std::ranges::count(split(precision, ' '), "cudnn_tf32=0") > 0;
  const auto allows = [&](const Node& node) {
    if (!is_contraction(node) || node.outputs.empty() || node.outputs[0] == kNoValue) return false;
    const Value& result = graph->values[node.outputs[0]];
    // Eager takes a convolution to cuDNN, whatever cuBLAS may do.
    return result.type == "float32" && result.device != "cpu" && may_use_tf32(node, precision) &&
           !(is_cudnn_exact && is_named(node, {"conv"}));
  };
  const auto is_right = [&](const Node& node) { return node.allows_tf32 == allows(node); };
  if (std::ranges::all_of(graph->nodes, is_right)) return graph;
  auto changed = std::make_shared<Graph>(*graph);
  for (Node& node : changed->nodes) node.allows_tf32 = allows(node);
  return changed;
}

}  // namespace tuneyard::graph
