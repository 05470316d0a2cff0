#include <algorithm>

#include "ir/graph/passes.h"
#include "ir/graph/rules.h"

namespace tuneyard::graph {
namespace {

/// Fewer do not fill a vector.
constexpr int64_t kFewestChannelsLast = 8;

bool is_convolution(const Node& node) { return node.op.starts_with("aten::conv"); }

/// Whether its results are the same, and as soon had, for tensors in any layout.
bool ignores_layout(const Node& node) {
  if (node.is_random || node.op.starts_with("aten::native_group_norm")) return false;
  const auto is_in = [&](std::string_view family) { return node.op.starts_with(family); };
  return rule_for(node) != nullptr || is_convolution(node) ||
         std::ranges::any_of(
             std::initializer_list<std::string_view>{"aten::upsample_", "aten::prelu",
                                                     "aten::max_pool2d", "aten::avg_pool2d"},
             is_in);
}

/// Its strides with the channels of `root` innermost, and its offset last. Nothing if it runs
/// across both channels and pixels, as a flattening does.
std::optional<Shape> restrided(const Value& view, const Value& root) {
  const int64_t channels = root.shape[1];
  const int64_t pixels = product({root.shape.begin() + 2, root.shape.end()});
  const auto axes =
      axes_of_view(view.shape, view.strides, view.offset, {root.shape[0], channels, pixels});
  const bool has_fixed_steps =
      view.formulas.empty() ||
      std::all_of(view.formulas.begin() + count_of(view.shape), view.formulas.end(),
                  [](int formula) { return formula == kNoFormula; });
  if (!axes || !has_fixed_steps || product(view.shape) == 0) return std::nullopt;
  const Shape steps{channels * pixels, 1, channels};
  Shape numbers(view.shape.size() + 1);
  for (size_t axis = 0; axis < steps.size(); ++axis) {
    for (size_t i = 0; i < view.shape.size(); ++i)
      numbers[i] += (*axes)[axis].factors[i] * steps[axis];
    numbers.back() += (*axes)[axis].offset * steps[axis];
  }
  for (size_t i = 0; i < view.shape.size(); ++i) {
    const bool varies = !view.formulas.empty() && view.formulas[i] != kNoFormula;
    // Only images may come and go, and one of them does not show where the next would be.
    if (varies && (view.shape[i] == 1 || numbers[i] % steps[0] != 0)) return std::nullopt;
    if (view.shape[i] == 1) numbers[i] = channels * pixels;
  }
  return numbers;
}

bool is_image(const Value& value) {
  const Shape dense = dense_strides(value.shape);
  for (size_t axis = 0; axis < dense.size(); ++axis) {
    if (value.shape[axis] > 1 && value.strides[axis] != dense[axis]) return false;
  }
  return value.kind == Value::Kind::Computed && value.device == "cpu" && value.shape.size() >= 3 &&
         value.shape.size() <= 5 && value.shape[1] >= kFewestChannelsLast &&
         product({value.shape.begin() + 2, value.shape.end()}) > 1;
}

/// By root: whether its layout is ours to choose.
std::vector<bool> free_images(const Graph& graph) {
  std::vector<bool> is_free(graph.values.size());
  const std::vector<bool> is_constant = constant_values(graph);
  for (int id = 0; id < count_of(graph.values); ++id) {
    const Value& value = graph.values[id];
    if (value.base < 0) is_free[id] = is_image(value) && !is_constant[id];
    const int root = graph.root_of(id);
    if (is_free[root] && !restrided(value, graph.values[root])) is_free[root] = false;
  }
  for (const int id : graph.results) is_free[id] = false;
  for (const Node& node : graph.nodes) {
    if (ignores_layout(node)) continue;
    for (const std::vector<int>& values : {node.inputs(), node.outputs}) {
      for (const int id : values) {
        if (id != kNoValue) is_free[graph.root_of(id)] = false;
      }
    }
  }
  return is_free;
}

/// A convolution with no batch has its channels first.
bool convolves_images(const Graph& graph, const Node& node) {
  const Argument& weight = argument_of(node, "weight");
  const Argument& input = argument_of(node, "input");
  return is_convolution(node) && weight.kind == Argument::Kind::Tensor &&
         input.kind == Argument::Kind::Tensor &&
         graph.values[weight.integer].shape.size() == graph.values[input.integer].shape.size();
}

/// What convolutions give, and what follows from that, as far as it leads to a reader that gains.
/// Elsewhere a transposition would only come later.
std::vector<bool> images_to_turn(const Graph& graph) {
  const std::vector<bool> is_free = free_images(graph);
  std::vector<bool> is_reached(graph.values.size());
  for (const Node& node : graph.nodes) {
    const auto is_turned = [&](int id) -> bool { return is_reached[graph.root_of(id)]; };
    const bool follows = !is_contraction(node) && std::ranges::any_of(node.inputs(), is_turned);
    if (!follows && !convolves_images(graph, node)) continue;
    for (const int id : node.outputs) {
      if (id != kNoValue) is_reached[id] = is_free[id];
    }
  }
  std::vector<bool> is_turned(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto is_wanted = [&](int id) -> bool { return id != kNoValue && is_turned[id]; };
    const Rule* rule = rule_for(*node);
    const bool gains =
        is_convolution(*node) || std::ranges::any_of(node->outputs, is_wanted) ||
        (rule != nullptr && rule->family != Family::Pointwise && rule->family != Family::Movement);
    for (const int id : node->inputs()) {
      const int root = graph.root_of(id);
      if (!is_reached[root]) continue;
      // A view that puts the channels last, as one that makes tokens of pixels does.
      const Shape turned = *restrided(graph.values[id], graph.values[root]);
      if (gains || (turned.size() > 1 && turned.end()[-2] == 1)) is_turned[root] = true;
    }
  }
  return is_turned;
}

}  // namespace

std::optional<Graph> with_channels_last(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, is_convolution)) return std::nullopt;
  const std::vector<bool> is_turned = images_to_turn(graph);
  if (std::ranges::count(is_turned, true) == 0) return std::nullopt;
  Graph turned = graph;
  for (int id = 0; id < count_of(graph.values); ++id) {
    const int root = graph.root_of(id);
    if (!is_turned[root]) continue;
    Value& value = turned.values[id];
    value.strides = *restrided(graph.values[id], graph.values[root]);
    value.offset = value.strides.back();
    value.strides.pop_back();
  }
  return turned;
}

}  // namespace tuneyard::graph
