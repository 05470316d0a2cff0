// Chooses the layouts of what passes between a graph's operators.
#include <algorithm>

#include "ir/graph/passes.h"
#include "ir/graph/rules.h"

namespace tuneyard::graph {
namespace {

/// Fewer do not fill a vector.
constexpr int64_t kFewestChannelsLast = 8;

bool starts_with_any(const Node& node, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names,
                             [&](std::string_view name) { return node.op.starts_with(name); });
}

bool is_convolution(const Node& node) { return node.op.starts_with("aten::conv"); }

bool is_pointwise(const Node& node) {
  const Rule* rule = rule_for(node);
  return rule != nullptr && rule->family == Family::Pointwise;
}

/// Whether LibTorch too gives the same results for tensors in any layout.
bool ignores_layout(const Node& node) {
  if (node.is_random || node.op.starts_with("aten::native_group_norm")) return false;
  return rule_for(node) != nullptr ||
         starts_with_any(node, {"aten::conv", "aten::upsample_", "aten::prelu", "aten::max_pool2d",
                                "aten::avg_pool2d"});
}

struct Elements {
  Shape strides;
  int64_t offset = 0;
};

/// Where the elements of `view` are once `root` has `strides`. Nothing if no view has them, as for
/// a flattening of axes that change places.
std::optional<Elements> restrided(const Value& view, const Value& root, const Shape& strides) {
  Shape extents;  // Of the root's axes, merged where they follow each other in both layouts.
  Shape steps;
  for (const int axis : physical_axes(root.shape, root.strides)) {
    if (steps.empty() || steps.back() != strides[axis] * root.shape[axis]) {
      extents.push_back(1);
      steps.push_back(0);
    }
    extents.back() *= root.shape[axis];
    steps.back() = strides[axis];
  }
  const auto axes = axes_of_view(view.shape, view.strides, view.offset, extents);
  if (!axes || steps.empty() || product(view.shape) == 0) return std::nullopt;
  Elements found{Shape(view.shape.size())};
  for (size_t axis = 0; axis < steps.size(); ++axis) {
    for (size_t i = 0; i < view.shape.size(); ++i)
      found.strides[i] += (*axes)[axis].factors[i] * steps[axis];
    found.offset += (*axes)[axis].offset * steps[axis];
  }
  const int64_t elements = product(root.shape);
  for (size_t i = 0; i < view.formulas.size(); ++i) {
    // Only the outermost axis may vary, and one step along it must show where the next would be.
    if (view.formulas[i] != kNoFormula &&
        (i >= view.shape.size() || view.shape[i] == 1 || steps[0] * extents[0] != elements ||
         found.strides[i] % steps[0] != 0))
      return std::nullopt;
  }
  for (size_t i = 0; i < view.shape.size(); ++i) {
    if (view.shape[i] == 1) found.strides[i] = elements;
  }
  return found;
}

Shape channels_last(const Shape& shape) {
  std::vector<int> axes{0};
  for (int axis = 2; axis < count_of(shape); ++axis) axes.push_back(axis);
  axes.push_back(1);
  return strides_in_order(shape, axes);
}

bool is_channels_last(const Value& value) {
  const Shape& shape = value.shape;
  return shape.size() >= 4 && shape[1] > 1 && value.strides[1] == 1 && shape.back() > 1 &&
         value.strides.back() == shape[1];
}

class LayoutChooser {
 public:
  explicit LayoutChooser(const Graph& graph)
      : graph_(graph),
        chosen_(graph),
        producers_(producers_of(graph)),
        views_(graph.values.size()),
        is_free_(constant_values(graph)),
        has_changed_(graph.values.size()) {
    is_free_.flip();
    for (int id = 0; id < count_of(graph.values); ++id) {
      const Value& value = graph.values[id];
      views_[graph.root_of(id)].push_back(id);
      if (value.kind != Value::Kind::Computed || value.device != "cpu") is_free_[id] = false;
    }
    for (const int id : graph.results) is_free_[id] = false;
    for (const Node& node : graph.nodes) {
      if (ignores_layout(node)) continue;
      for (const int id : node.inputs()) is_free_[graph.root_of(id)] = false;
      for (const int id : outputs_of(node)) is_free_[id] = false;
    }
  }

  std::optional<Graph> run() && {
    const std::vector<bool> is_turned = images_to_turn();
    for (const Node& node : graph_.nodes) {
      for (const int root : outputs_of(node)) {
        const Shape& shape = graph_.values[root].shape;
        if (is_turned[root]) {
          lay_out(root, channels_last(shape));
        } else if (starts_with_any(
                       node, {"aten::layer_norm", "aten::native_layer_norm", "aten::rms_norm"})) {
          lay_out(root, dense_strides(shape));
        } else if (const Value* model = model_for(node, shape)) {
          lay_out(root, strides_in_order(shape, physical_axes(shape, model->strides)));
        }
      }
    }
    if (std::ranges::count(has_changed_, true) == 0) return std::nullopt;
    return std::move(chosen_);
  }

 private:
  static std::vector<int> outputs_of(const Node& node) {
    std::vector<int> roots = node.outputs;
    std::erase(roots, kNoValue);
    return roots;
  }

  std::optional<Elements> elements_in(int id, const Shape& strides) const {
    return restrided(graph_.values[id], graph_.values[graph_.root_of(id)], strides);
  }

  bool may_have(int root, const Shape& strides) const {
    const auto has_view = [&](int id) { return elements_in(id, strides).has_value(); };
    return is_free_[root] && std::ranges::all_of(views_[root], has_view);
  }

  void lay_out(int root, const Shape& strides) {
    const Value& value = graph_.values[root];
    if (physical_axes(value.shape, strides) == physical_axes(value.shape, value.strides) ||
        !may_have(root, strides))
      return;
    has_changed_[root] = true;
    for (const int id : views_[root]) {
      const Elements found = *elements_in(id, strides);
      chosen_.values[id].strides = found.strides;
      chosen_.values[id].offset = found.offset;
    }
  }

  /// The operand whose layout a pointwise node's result should have: one that it can then be the
  /// epilogue of, else one that has changed. A copy that only reorders whole rows need not.
  const Value* model_for(const Node& node, const Shape& shape) const {
    if (!is_pointwise(node) || shape.empty()) return nullptr;
    const Value* model = nullptr;
    for (const int id : node.inputs()) {
      const Value& operand = chosen_.values[id];
      const int root = graph_.root_of(id);
      if (operand.shape != shape || product(shape) != product(graph_.values[root].shape)) continue;
      const bool has_rows = operand.strides.back() == 1;
      const int producer = producers_[root];
      if (has_rows && producer >= 0 &&
          (node.op == "aten::clone" ||
           (is_contraction(graph_.nodes[producer]) && !is_convolution(graph_.nodes[producer]))))
        return &operand;
      if (has_changed_[root] && has_rows && model == nullptr) model = &operand;
    }
    return model;
  }

  bool may_turn(int root) const {
    const Shape& shape = graph_.values[root].shape;
    return shape.size() >= 3 && shape.size() <= 5 && shape[1] >= kFewestChannelsLast &&
           product(shape) > shape[0] * shape[1] && may_have(root, channels_last(shape));
  }

  Shape strides_if_turned(int id) const {
    return elements_in(id, channels_last(graph_.values[graph_.root_of(id)].shape))->strides;
  }

  /// A convolution with no batch has its channels first.
  bool convolves_images(const Node& node) const {
    const auto rank_of = [&](std::string_view name) {
      const Argument& tensor = argument_of(node, name);
      return tensor.kind == Argument::Kind::Tensor ? graph_.values[tensor.integer].shape.size() : 0;
    };
    return is_convolution(node) && rank_of("input") == rank_of("weight");
  }

  /// What convolutions give, and what follows from that, as far as it leads to a reader that gains.
  /// Elsewhere a transposition would only come later.
  std::vector<bool> images_to_turn() const {
    std::vector<bool> is_image(graph_.values.size());
    for (const Node& node : graph_.nodes) {
      const auto has_channels_last = [&](int id) {
        if (!is_image[graph_.root_of(id)]) return is_channels_last(graph_.values[id]);
        return graph_.values[id].shape.size() >= 3 && strides_if_turned(id)[1] == 1;
      };
      if (!convolves_images(node) &&
          (is_contraction(node) || std::ranges::none_of(node.inputs(), has_channels_last)))
        continue;
      for (const int root : outputs_of(node))
        is_image[root] = may_turn(root) && (!is_convolution(node) || root == node.outputs[0]);
    }
    std::vector<bool> is_turned(graph_.values.size());
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
      const Rule* rule = rule_for(*node);
      const bool gains =
          is_convolution(*node) ||
          std::ranges::any_of(
              outputs_of(*node),
              [&](int root) { return is_turned[root] || is_channels_last(graph_.values[root]); }) ||
          (rule != nullptr && rule->family != Family::Pointwise &&
           rule->family != Family::Movement);
      for (const int id : node->inputs()) {
        if (!is_image[graph_.root_of(id)]) continue;
        // So does a view that puts the channels last, as one that makes tokens of pixels does.
        const Shape strides = strides_if_turned(id);
        if (gains || (!strides.empty() && strides.back() == 1))
          is_turned[graph_.root_of(id)] = true;
      }
    }
    return is_turned;
  }

  const Graph& graph_;
  Graph chosen_;
  std::vector<int> producers_;
  // By root.
  std::vector<std::vector<int>> views_;  // Itself too.
  std::vector<bool> is_free_;
  std::vector<bool> has_changed_;
};

}  // namespace

std::optional<Graph> with_own_layouts(const Graph& graph) { return LayoutChooser(graph).run(); }

}  // namespace tuneyard::graph
