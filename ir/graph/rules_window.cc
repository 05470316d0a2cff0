// Convolutions and poolings, which slide a window over the last axes of their input.
#include <algorithm>
#include <cmath>

#include "ir/graph/rules.h"
#include "support/text.h"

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
    for (int i = 0, back = -axes(); i < axes(); ++i, ++back) {
      at.end()[back] =
          combined(stride[i], at.end()[back], combined(dilation[i], offsets.end()[back], "0"));
    }
    return at;
  }
};

void check_window(const Site& site, const Array& input, const Window& window) {
  const int first = site.rank - window.axes();
  require(is_float(site.type) && input.type == site.type, "the rule is not for this type");
  require(count_of(input.shape) == site.rank && (first == 1 || first == 2),
          "its tensors' ranks do not agree");
  for (int i = 0; i < window.axes(); ++i) {
    require(window.size[i] > 0 && window.stride[i] > 0 && window.dilation[i] > 0 &&
                window.before[i] >= 0,
            "its window is not valid");
    const int64_t room =
        input.shape[first + i] + window.before[i] + window.after[i] - window.span(i);
    require(room >= 0 && room / window.stride[i] + 1 == site.result.shape[first + i],
            "its last window is not whole");
  }
}

/// The argument `name` within a border of `filler`, as a stage of its own, so that the loop over
/// the window has no guard.
Array padded(Site& site, std::string_view name, const Window& window, double filler) {
  Array input = site.array(name);
  check_window(site, input, window);
  const int first = site.rank - window.axes();
  Shape shape = input.shape;
  for (int i = 0; i < window.axes(); ++i) shape[first + i] += window.before[i] + window.after[i];
  if (shape == input.shape) return input;
  // An axis of extent 1 may have any stride, and padding it must not put it just anywhere.
  const bool is_flat = std::ranges::count(input.shape.begin() + first, input.shape.end(), 1) > 0;
  const Space space = Space::over(shape, is_flat ? dense_strides(shape) : site.value(name).strides);
  Subscripts at = space.at;
  std::vector<std::string> inside;
  for (int i = 0; i < window.axes(); ++i) {
    std::string& index = at[first + i];
    index = shifted(index, -window.before[i]);
    if (window.before[i] > 0) inside.push_back(index + " >= 0");
    if (window.after[i] > 0) inside.push_back(index + " < " + size_text(input.shape[first + i]));
  }
  return site.def.add(
      space, site.type, "=",
      fmt::format("{} ? {} : {}", join(inside, " && "), input.at(at), literal(filler, site.type)));
}

Window convolution_window(const Site& site) {
  const Shape& filters = site.value("weight").shape;
  require(filters.size() >= 3 && !site.flag("transposed"), "it is transposed");
  const int axes = count_of(filters) - 2;
  Window window{{filters.begin() + 2, filters.end()},
                site.integers("stride", axes),
                site.integers("dilation", axes),
                Shape(axes),
                Shape(axes)};
  if (site.argument("padding").text == "same") {
    for (int i = 0; i < axes; ++i) {
      window.before[i] = (window.span(i) - 1) / 2;
      window.after[i] = window.span(i) / 2;
    }
  } else if (site.argument("padding").text != "valid") {
    window.before = window.after = site.integers("padding", axes);
  }
  return window;
}

void write_convolution(Site& site) {
  require(kernel_type_of(site.value("weight")) == site.type, "its operands' types differ");
  const Window window = convolution_window(site);
  const Array input = padded(site, "input", window, 0);
  const Shape& filters = site.value("weight").shape;
  const int channel = site.rank - window.axes() - 1;
  const int64_t groups = site.integers("groups", 1)[0];
  const int64_t features = filters[0];
  require(groups > 0 && features % groups == 0 && features == site.result.shape[channel] &&
              input.shape[channel] == groups * filters[1] &&
              (channel == 0 || input.shape[0] == site.result.shape[0]),
          "its tensors' shapes do not agree");
  const auto blocked = groups == 1 ? site.def.read_blocked(site.id("weight")) : std::nullopt;
  const Array weight = blocked ? *blocked : site.def.read_packed(site.id("weight"), 0);

  // The sum has the features' axis split by group or block, which keeps its subscripts affine.
  const int64_t parts = blocked ? weight.shape[0] : groups;
  const int64_t members = features / parts;
  Shape shape = site.result.shape;
  Shape layout = site.result.strides;
  shape[channel] = members;
  shape.insert(shape.begin() + channel, parts);
  layout.insert(layout.begin() + channel, layout[channel] * members);
  const Space space = Space::over(shape, layout);
  const Space inner = Space::reducing({filters.begin() + 1, filters.end()});
  const std::string& part = space.at[channel];
  const std::string& member = space.at[channel + 1];
  Subscripts source = window.source(space.at, inner.at);
  source.erase(source.begin() + channel);
  source[channel] = combined(blocked ? 0 : filters[1], part, inner.at[0]);
  Subscripts filter =
      blocked ? Subscripts{part, member} : Subscripts{combined(members, part, member)};
  filter.insert(filter.end(), inner.at.begin(), inner.at.end());
  const Array sum = site.reduction(
      space, "+=!", site.element(input, source) + " * " + site.element(weight, filter), inner);

  Subscripts at = site.space.at;
  const std::string feature = at[channel];
  at.insert(at.begin() + channel, feature);
  if (parts > 1 && members > 1) {
    at[channel] = fmt::format("({}/{})", feature, members);
    at[channel + 1] = fmt::format("({}%{})", feature, members);
  }
  std::string value = sum.at(at);
  if (site.has("bias")) {
    const Array bias = site.array("bias");
    require(bias.shape == Shape{features}, "its tensors' shapes do not agree");
    value += " + " + site.element(bias, {feature});
  }
  site.define(value);
}

Window pooling_window(const Site& site, int axes) {
  require(!site.flag("ceil_mode"), "it has ceil_mode");
  return {site.integers("kernel_size", axes),
          site.integers(site.integers("stride").empty() ? "kernel_size" : "stride", axes),
          site.has("dilation") ? site.integers("dilation", axes) : Shape(axes, 1),
          site.integers("padding", axes), site.integers("padding", axes)};
}

/// The result's element, before any division.
std::string pooled(Site& site, const Window& window, const std::string& assignment, double filler) {
  const Array input = padded(site, "self", window, filler);
  require(
      std::equal(input.shape.begin(), input.shape.end() - window.axes(), site.result.shape.begin()),
      "its tensors' shapes do not agree");
  const Space inner = Space::reducing(window.size);
  const std::string term = site.element(input, window.source(site.space.at, inner.at));
  return site.reduction(site.space, assignment, term, inner).at(site.space.at);
}

void write_average(Site& site, int axes) {
  const Window window = pooling_window(site, axes);
  const std::string sum = pooled(site, window, "+=!", 0);
  std::vector<std::string> counts;
  for (int i = 0, back = -axes; i < axes; ++i, ++back) {
    const std::string start =
        shifted(combined(window.stride[i], site.space.at.end()[back], "0"), -window.before[i]);
    counts.push_back(site.flag("count_include_pad") || window.before[i] == 0
                         ? std::to_string(window.size[i])
                         : fmt::format("(min({0} + {1}, {2}) - max({0}, 0))", start, window.size[i],
                                       size_text(site.value("self").shape.end()[back])));
  }
  if (site.has("divisor_override")) counts = {literal(site.number("divisor_override"), site.work)};
  site.define(fmt::format("{} / ({})", sum, join(counts, " * ")));
}

void write_adaptive_average(Site& site, int axes) {
  const Shape& from = site.value("self").shape;
  require(count_of(from) == site.rank && site.rank > axes, "its tensors' ranks do not agree");
  Shape size(axes);
  for (int i = 0, back = -axes; i < axes; ++i, ++back) {
    require(from.end()[back] % site.result.shape.end()[back] == 0, "its windows are uneven");
    size[i] = from.end()[back] / site.result.shape.end()[back];
  }
  const Window window{size, size, Shape(axes, 1), Shape(axes), Shape(axes)};
  site.define(pooled(site, window, "+=!", 0) + " / " + size_text(product(size)));
}

}  // namespace

void add_window_rules(Rules& rules) {
  rules.add("convolution", Family::Contraction, write_convolution);
  for (int axes = 1; axes <= 3; ++axes) {
    rules.add(fmt::format("conv{0}d conv{0}d.padding", axes), Family::Contraction,
              write_convolution);
    rules.add(
        fmt::format("max_pool{0}d max_pool{0}d_with_indices", axes), Family::Pooling,
        [axes](Site& s) { s.define(pooled(s, pooling_window(s, axes), "max=!", -HUGE_VAL)); });
    rules.add(fmt::format("avg_pool{}d", axes), Family::Pooling,
              [axes](Site& s) { write_average(s, axes); });
    const auto adaptive = [axes](Site& s) { write_adaptive_average(s, axes); };
    rules.add(fmt::format("adaptive_avg_pool{}d", axes), Family::Pooling, adaptive);
    if (axes > 1) rules.add(fmt::format("_adaptive_avg_pool{}d", axes), Family::Pooling, adaptive);
  }
}

}  // namespace tuneyard::graph
