// Convolutions and poolings, which slide a window over the last axes of their input.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/graph/rules.h"
#include "ir/graph/winograd.h"

namespace tuneyard::graph {
namespace {

/// Each has one number for each axis that the window slides along.
struct Window {
  Shape size;
  Shape stride;
  Shape dilation;
  Shape before;  // The padding.
  Shape after;

  int axes() const { return count_of(size); }
  int64_t span(int axis) const { return dilation[axis] * (size[axis] - 1) + 1; }

  /// The padded input's subscripts, for the element `offsets` of the window of the result's `at`.
  Subscripts source(Subscripts at, const Subscripts& offsets) const {
    for (int i = 0, back = -axes(); i < axes(); ++i, ++back)
      at.end()[back] =
          combined(stride[i], at.end()[back], combined(dilation[i], offsets.end()[back]));
    return at;
  }
};

/// `outputs` has an element for each place of the window.
bool require_window(NodeBuilder& node, const TensorRef& input, const Window& window,
                    const Shape& outputs) {
  const int first = node.rank - window.axes();
  node.require_type(is_float(node.type) && input.type == node.type);
  node.require_ranks(count_of(input.shape) == node.rank && (first == 1 || first == 2));
  for (int i = 0; i < window.axes(); ++i) {
    const bool is_valid = window.size[i] > 0 && window.stride[i] > 0 && window.dilation[i] > 0;
    if (!node.require(is_valid && window.before[i] >= 0, "its window is not valid")) break;
    const int64_t room =
        input.shape[first + i] + window.before[i] + window.after[i] - window.span(i);
    node.require(room >= 0 && room / window.stride[i] + 1 == outputs[first + i],
                 "its last window is not whole");
  }
  return !node.is_refused();
}

/// `op` of all of `terms`, from the left.
Term folded(Op op, const std::vector<Term>& terms) {
  return std::accumulate(terms.begin() + 1, terms.end(), terms[0],
                         [&](const Term& a, const Term& b) { return operation(op, {a, b}); });
}

/// The argument `name` within a border of `filler`, as a stage of its own, so that the loop over
/// the window has no guard.
TensorRef padded(NodeBuilder& node, std::string_view name, const Window& window, double filler) {
  TensorRef input = node.tensor(name);
  const int first = node.rank - window.axes();
  Shape shape = input.shape;
  for (int i = 0; i < window.axes(); ++i) shape[first + i] += window.before[i] + window.after[i];
  if (shape == input.shape) return input;
  // An axis of extent 1 may have any stride, and padding it must not put it just anywhere.
  const bool is_flat = std::ranges::count(input.shape.begin() + first, input.shape.end(), 1) > 0;
  const Domain domain =
      is_flat ? Domain::dense(shape) : Domain::over(shape, node.value(name).strides);
  Subscripts at = domain.at;
  std::vector<Term> inside;
  for (int i = 0; i < window.axes(); ++i) {
    Term& index = at[first + i];
    index = shifted(index, -window.before[i]);
    if (window.before[i] > 0) inside.push_back(index >= 0);
    if (window.after[i] > 0) inside.push_back(index < extent(input.shape[first + i]));
  }
  return node.kernel.add(
      domain, select(folded(Op::And, inside), input.at(at), node.literal(filler, node.type)));
}

Window convolution_window(NodeBuilder& node, const Shape& filters) {
  const int axes = count_of(filters) - 2;
  Window window{{filters.begin() + 2, filters.end()},
                node.integers("stride", axes),
                node.integers("dilation", axes),
                Shape(axes),
                Shape(axes)};
  if (node.argument("padding").text == "same") {
    for (int i = 0; i < axes; ++i) {
      window.before[i] = (window.span(i) - 1) / 2;
      window.after[i] = window.span(i) / 2;
    }
  } else if (node.argument("padding").text != "valid") {
    window.before = window.after = node.integers("padding", axes);
  }
  return window;
}

/// The result's element, before any bias.
Term plain_sum(NodeBuilder& node, const Window& window, int64_t groups) {
  const Shape& filters = node.value("weight").shape;
  const TensorRef input = padded(node, "input", window, 0);
  if (node.is_refused()) return {};
  const int channel = node.rank - window.axes() - 1;
  const auto split = groups == 1 ? node.kernel.read_split(node.id("weight")) : std::nullopt;
  const TensorRef weight = split ? *split : node.kernel.read_packed(node.id("weight"), 0);

  // The sum has the features' axis split by group or block, which keeps its subscripts affine.
  const int64_t parts = split ? weight.shape[0] : groups;
  const int64_t members = filters[0] / parts;
  Shape shape = node.result.shape;
  Shape layout = node.result.strides;
  shape[channel] = members;
  shape.insert(shape.begin() + channel, parts);
  layout.insert(layout.begin() + channel, layout[channel] * members);
  const Domain domain = Domain::over(shape, layout);
  const Domain inner = Domain::reducing({filters.begin() + 1, filters.end()});
  const Term& part = domain.at[channel];
  const Term& member = domain.at[channel + 1];
  Subscripts source = window.source(domain.at, inner.at);
  source.erase(source.begin() + channel);
  source[channel] = combined(split ? 0 : filters[1], part, inner.at[0]);
  Subscripts filter =
      split ? Subscripts{part, member} : Subscripts{combined(members, part, member)};
  filter.insert(filter.end(), inner.at.begin(), inner.at.end());
  const Term term = node.multiplied(node.element(input, source), node.element(weight, filter));

  Subscripts at = node.domain.at;
  const Term feature = at[channel];
  at.insert(at.begin() + channel, feature);
  if (parts > 1 && members > 1) {
    at[channel] = bracketed(feature / members);
    at[channel + 1] = bracketed(feature % members);
  }
  return node.kernel.add(domain, term, Op::Add, inner).at(at);
}

/// The same with the filters in blocks, and in the order in which the input lies.
Term blocked_sum(NodeBuilder& node, const Window& window) {
  const Shape& filters = node.value("weight").shape;
  const Shape& layout = node.value("input").strides;
  const TensorRef input = padded(node, "input", window, 0);
  if (node.is_refused()) return {};
  const int channel = node.rank - window.axes() - 1;
  const Shape terms(filters.begin() + 1, filters.end());
  const Domain inner = Domain::over(terms, {layout.begin() + channel, layout.end()}, 'r');
  std::vector<int> order{0};
  for (const int axis : physical_axes(terms, inner.strides)) order.push_back(axis + 1);
  const TensorRef weight = node.kernel.read_blocked(node.id("weight"), 0, order);

  const Subscripts& at = node.domain.at;
  Subscripts source = window.source(at, inner.at);
  source[channel] = inner.at[0];
  Subscripts filter = inner.at;
  filter.insert(filter.begin(), at[channel]);
  const Term term = node.element(input, source) * node.element(weight, filter);
  return node.kernel.add(node.domain, term, Op::Add, inner).at(at);
}

bool takes_winograd(NodeBuilder& node, const Window& window, const Shape& outputs) {
  const Shape ones(window.axes(), 1);
  return node.kernel.wants(Algorithm::Winograd) && window.stride == ones &&
         window.dilation == ones && suits_winograd(node, outputs);
}

Term convolved(NodeBuilder& node, const Window& window, int64_t groups) {
  const int weight = node.id("weight");
  if (groups > 1) return plain_sum(node, window, groups);
  if (takes_winograd(node, window, node.result.shape)) return winograd_sum(node, window.before);
  if (node.kernel.wants(Algorithm::Blocked) && node.kernel.can_block(weight) &&
      2 * node.value("weight").shape[0] >= kFeaturesInBlock)
    return blocked_sum(node, window);
  return plain_sum(node, window, groups);
}

Term lower_convolution(NodeBuilder& node) {
  const Shape& filters = node.value("weight").shape;
  node.require(node.kernel.type_of(node.value("weight")) == node.type,
               "its operands' types differ");
  if (!node.require(filters.size() >= 3 && !node.flag("transposed"), "it is transposed")) return {};
  const Window window = convolution_window(node, filters);
  const TensorRef input = node.tensor("input");
  if (!require_window(node, input, window, node.result.shape)) return {};
  const int channel = node.rank - window.axes() - 1;
  const int64_t groups = node.integers("groups", 1)[0];
  const int64_t features = filters[0];
  const bool agree = groups > 0 && features % groups == 0 &&
                     features == node.result.shape[channel] &&
                     input.shape[channel] == groups * filters[1] &&
                     (channel == 0 || input.shape[0] == node.result.shape[0]);
  if (!node.require_shapes(agree)) return {};
  Term sum = convolved(node, window, groups);
  if (!node.has("bias")) return sum;
  const TensorRef bias = node.tensor("bias");
  node.require_shapes(bias.shape == Shape{features});
  return sum + node.element(bias, {node.domain.at[channel]});
}

/// Of the filters. It is the same sum as the convolution's, over the pixels instead.
Term lower_filter_gradient(NodeBuilder& node) {
  const Shape& filters = node.result.shape;
  const TensorRef seeds = node.tensor("grad_output");
  node.require(!node.is_for_gpu(), "it is left to a GPU's library");
  node.require(!node.flag("transposed") && node.integers("groups", 1)[0] == 1,
               "it is transposed, or has groups");
  if (!node.require_ranks(node.rank >= 3 && count_of(seeds.shape) == node.rank)) return {};
  const Window window = convolution_window(node, filters);
  if (!require_window(node, node.tensor("input"), window, seeds.shape)) return {};
  const Shape& images = node.value("input").shape;
  node.require_type(seeds.type == node.type);
  if (!node.require_shapes(seeds.shape[0] == images[0] && seeds.shape[1] == filters[0] &&
                           images[1] == filters[1] && node.value("weight").shape == filters))
    return {};
  // The window, the channels, and the features, along which vectors can then run.
  std::vector<int> order(node.rank);
  std::iota(order.begin(), order.end(), 2);
  order.end()[-2] = 1;
  order.back() = 0;
  const Domain domain = Domain::over(filters, strides_in_order(filters, order));
  if (takes_winograd(node, window, seeds.shape)) {
    const Term element = winograd_filter_gradient(node, window.before, domain);
    return node.kernel.add(domain, element).at(node.domain.at);
  }
  const TensorRef input = padded(node, "input", window, 0);
  Shape pixels = seeds.shape;
  pixels[1] = 1;
  const Domain inner = Domain::reducing(pixels);
  Subscripts seed = inner.at;
  Subscripts source = window.source(inner.at, domain.at);
  seed[1] = domain.at[0];
  source[1] = domain.at[1];
  const Term term = node.element(input, source) * node.element(seeds, seed);
  return node.kernel.add(domain, term, Op::Add, inner).at(node.domain.at);
}

Window pooling_window(NodeBuilder& node, int axes) {
  node.require(!node.flag("ceil_mode"), "it has ceil_mode");
  return {node.integers("kernel_size", axes),
          node.integers(node.integers("stride").empty() ? "kernel_size" : "stride", axes),
          node.has("dilation") ? node.integers("dilation", axes) : Shape(axes, 1),
          node.integers("padding", axes), node.integers("padding", axes)};
}

/// The result's element, before any division.
Term pooled(NodeBuilder& node, const Window& window, Op op) {
  if (!require_window(node, node.tensor("self"), window, node.result.shape)) return {};
  const TensorRef input = padded(node, "self", window, op == Op::Max ? -HUGE_VAL : 0);
  if (node.is_refused()) return {};
  node.require_shapes(std::equal(input.shape.begin(), input.shape.end() - window.axes(),
                                 node.result.shape.begin()));
  const Domain inner = Domain::reducing(window.size);
  const Term term = node.element(input, window.source(node.domain.at, inner.at));
  return node.kernel.add(node.domain, term, op, inner).at(node.domain.at);
}

Term lower_average(NodeBuilder& node, int axes) {
  const Window window = pooling_window(node, axes);
  const Term sum = pooled(node, window, Op::Add);
  if (node.is_refused()) return {};
  std::vector<Term> counts(window.size.begin(), window.size.end());
  for (int i = 0, back = -axes; i < axes; ++i, ++back) {
    if (node.flag("count_include_pad") || window.before[i] == 0) continue;
    const Term start =
        shifted(combined(window.stride[i], node.domain.at.end()[back]), -window.before[i]);
    const Term end = extent(node.value("self").shape.end()[back]);
    counts[i] = min(start + window.size[i], end) - max(start, 0);
  }
  if (node.has("divisor_override"))
    counts = {node.literal(node.number("divisor_override"), node.work)};
  return sum / bracketed(folded(Op::Multiply, counts));
}

Term lower_adaptive_average(NodeBuilder& node, int axes) {
  const Shape& from = node.value("self").shape;
  if (!node.require_ranks(count_of(from) == node.rank && node.rank > axes)) return {};
  Shape size(axes);
  for (int i = 0, back = -axes; i < axes; ++i, ++back) {
    node.require(from.end()[back] % node.result.shape.end()[back] == 0, "its windows are uneven");
    size[i] = from.end()[back] / node.result.shape.end()[back];
  }
  const Window window{size, size, Shape(axes, 1), Shape(axes), Shape(axes)};
  return pooled(node, window, Op::Add) / extent(product(size));
}

}  // namespace

void add_window_rules(Rules& rules) {
  using enum Family;
  add_rule(rules, "convolution", Contraction, lower_convolution);
  rules["aten::convolution_backward"] = {Contraction, lower_filter_gradient, 1};
  for (int axes = 1; axes <= 3; ++axes) {
    add_rule(rules, fmt::format("conv{0}d conv{0}d.padding", axes), Contraction, lower_convolution);
    add_rule(rules, fmt::format("max_pool{0}d max_pool{0}d_with_indices", axes), Pooling,
             [axes](NodeBuilder& n) { return pooled(n, pooling_window(n, axes), Op::Max); });
    add_rule(rules, fmt::format("avg_pool{}d", axes), Pooling,
             [axes](NodeBuilder& n) { return lower_average(n, axes); });
    const auto adaptive = [axes](NodeBuilder& n) { return lower_adaptive_average(n, axes); };
    add_rule(rules, fmt::format("adaptive_avg_pool{}d", axes), Pooling, adaptive);
    if (axes > 1) add_rule(rules, fmt::format("_adaptive_avg_pool{}d", axes), Pooling, adaptive);
  }
}

}  // namespace tuneyard::graph
