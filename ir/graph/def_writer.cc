#include "ir/graph/def_writer.h"

#include <algorithm>

#include "ir/limits.h"
#include "support/text.h"

namespace tuneyard::graph {
namespace {

/// Leaves room for the axes that rules add.
constexpr int kMostLoweredAxes = 12;
/// Smaller filters stay in a core's cache. Blocks would only cost them their epilogue.
constexpr int64_t kLeastBlockedBytes = 512 << 10;

/// `view`'s extents, if it is all of `root` in the same order with some axes split.
std::optional<Shape> split_extents(const Value& root, const Value& view) {
  const Space space = Space::over(view.shape, view.strides);
  for (const int axis : physical_axes(view.shape, view.strides)) {
    if (view.strides[axis] != space.strides[axis]) return std::nullopt;
  }
  if (product(view.shape) != product(root.shape) || count_of(space.extents) > kMostLoweredAxes ||
      !axes_of_view(view.shape, view.strides, view.offset, physical_extents(root))) {
    return std::nullopt;
  }
  return space.extents;
}

/// Puts the sizes' names, or else numbers, for what `size_text` gave.
std::string with_sizes(const std::string& text, const std::map<int64_t, std::string>& names) {
  std::string result;
  size_t done = 0;
  for (size_t at = text.find('@'); at != std::string::npos; at = text.find('@', done)) {
    const size_t end = text.find('@', at + 1);
    const std::string number = text.substr(at + 1, end - at - 1);
    const auto name = names.find(*parse_integer(number));
    result += text.substr(done, at - done) + (name == names.end() ? number : name->second);
    done = end + 1;
  }
  return result + text.substr(done);
}

}  // namespace

ScalarType kernel_type_of(const Value& value) {
  const auto type = value.scalar_type();
  require(type && (*type < ScalarType::UInt16 || is_float(*type)), "it has an unusual type");
  require(product(value.shape) > 0, "it has an empty tensor");
  require(count_of(value.shape) <= kMostLoweredAxes && product(value.shape) <= kMaxExtent &&
              value.bytes() / value.element_bytes <= kMaxExtent,
          "it has a tensor that is too large");
  return *type;
}

DefWriter::DefWriter(const Graph& graph, std::vector<int> nodes, std::vector<bool> constants)
    : graph_(graph), nodes_(std::move(nodes)), constants_(std::move(constants)) {}

Array DefWriter::read(int value) {
  const auto root = defined_.find(graph_.root_of(value));
  if (root == defined_.end()) return input(value, {});
  const Value& view = graph_.values[value];
  const DefStatement& statement = statements_[root->second];
  const ScalarType type = kernel_type_of(view);
  auto axes = axes_of_view(view.shape, view.strides, view.offset, statement.space.extents);
  require(axes.has_value(), "it reads a view that merges the axes of a tensor of the same kernel");
  return {statement.tensor, type, view.shape, std::move(*axes)};
}

Value packed_view(Value value, const Shape& packed_strides) {
  if (packed_strides.size() <= value.shape.size()) return value;
  value.shape.insert(value.shape.begin(), value.shape[0] / kPackedBlock);
  value.strides.insert(value.strides.begin(), value.strides[0] * kPackedBlock);
  value.shape[1] = kPackedBlock;
  return value;
}

bool DefWriter::can_pack(int value) const {
  const Value& weight = graph_.values[value];
  return !constants_.empty() && constants_[value] && !defined_.contains(graph_.root_of(value)) &&
         product(weight.shape) <= weight.bytes() / weight.element_bytes;
}

std::optional<Array> DefWriter::read_blocked(int value) {
  const Value& weight = graph_.values[value];
  if (!can_pack(value) || weight.bytes() < kLeastBlockedBytes ||
      weight.shape[0] % kPackedBlock != 0)
    return std::nullopt;
  // Blocks, the window, the channels, and the filters of a block.
  const Shape shape = packed_view(weight, Shape(weight.shape.size() + 1)).shape;
  std::vector<int> axes{0};
  for (int axis = 3; axis < count_of(shape); ++axis) axes.push_back(axis);
  axes.insert(axes.end(), {2, 1});
  return input(value, strides_in_order(shape, axes));
}

Array DefWriter::read_packed(int value, int axis) {
  const Value& weight = graph_.values[value];
  if (!can_pack(value) || weight.shape[axis] == 1 || weight.strides[axis] == 1) return read(value);
  std::vector<int> axes = physical_axes(weight.shape, dense_strides(weight.shape));
  std::erase(axes, axis);
  axes.push_back(axis);
  return input(value, strides_in_order(weight.shape, axes));
}

Array DefWriter::input(int value, const Shape& packed_strides) {
  for (const Input& known : inputs_) {
    if (known.source.value == value && known.source.packed_strides == packed_strides)
      return known.array;
  }
  const Value given = packed_view(graph_.values[value], packed_strides);
  const Shape& strides = packed_strides.empty() ? given.strides : packed_strides;
  Input added{{value, packed_strides},
              {fmt::format("X{}", inputs_.size()), kernel_type_of(given), given.shape}};
  for (const int axis : physical_axes(given.shape, strides)) {
    added.array.axes.push_back({0, Shape(given.shape.size())});
    added.array.axes.back().factors[axis] = 1;
    added.extents.push_back(given.shape[axis]);
    added.strides.push_back(strides[axis]);
  }
  ++footprint_.inputs;
  footprint_.bytes += std::max(given.bytes(), product(given.shape) * given.element_bytes);
  return inputs_.emplace_back(std::move(added)).array;
}

void DefWriter::limit_values(const Array& array, int64_t end) {
  for (Input& each : inputs_) {
    if (each.array.name == array.name && (each.values_end == 0 || end < each.values_end))
      each.values_end = end;
  }
}

Space DefWriter::space_of(int root) const {
  const Value& value = graph_.values[root];
  Space space = Space::over(value.shape, value.strides);
  std::optional<Shape> extents;
  for (const int node : nodes_) {
    for (const int id : graph_.nodes[node].inputs()) {
      if (graph_.root_of(id) != root || product(graph_.values[id].shape) == 0) continue;
      const auto wanted = split_extents(value, graph_.values[id]);
      if (!wanted || (extents && extents != wanted)) return space;
      extents = wanted;
    }
  }
  if (!extents) return space;
  Space split = Space::over(*extents, dense_strides(*extents));
  const auto axes = *axes_of_view(split.shape, split.strides, 0, space.extents);
  const std::vector<int> order = physical_axes(value.shape, value.strides);
  for (size_t i = 0; i < order.size(); ++i) {
    std::string& subscript = space.at[order[i]];
    subscript = "0";
    for (int j = count_of(split.indices) - 1; j >= 0; --j) {
      const int64_t factor = axes[i].factors[j];
      if (factor == 0) continue;
      subscript = factor == 1
                      ? split.indices[j]
                      : fmt::format("({}*{}+{})", size_text(factor), split.indices[j], subscript);
    }
  }
  split.at = std::move(space.at);
  return split;
}

Array DefWriter::add(const Space& space, ScalarType type, const std::string& assignment,
                     std::string value, const Space& reduced) {
  const int64_t elements = product(space.extents);
  require(elements <= kMaxExtent && product({elements, product(reduced.extents)}) <= kMaxIterations,
          "it needs a tensor that is too large");
  ++footprint_.statements;
  footprint_.bytes += elements * bytes_of(type);
  const std::string name = fmt::format("T{}", statements_.size());
  statements_.push_back({name, space, assignment, std::move(value), reduced});
  return {name, type, space.shape, *axes_of_view(space.shape, space.strides, 0, space.extents)};
}

void DefWriter::define(int root, const Space& space, const std::string& value) {
  const ScalarType type = kernel_type_of(graph_.values[root]);
  add(space, type, "=", fmt::format("{}({})", name_of(type), value));
  defined_[root] = count_of(statements_) - 1;
}

Lowered DefWriter::finish(const std::vector<int>& outputs) {
  require(!outputs.empty(), "nothing reads what the region computes");
  Lowered lowered{.outputs = outputs};
  Workload& workload = lowered.workload;
  std::map<int64_t, std::string> sizes;
  std::vector<std::string> parameters;
  for (const Input& each : inputs_) {
    std::vector<std::string> dimensions;
    for (const int64_t extent : each.extents) {
      dimensions.push_back(sizes.emplace(extent, fmt::format("N{}", sizes.size())).first->second);
      workload.sizes[dimensions.back()] = extent;
    }
    const std::string& name = each.array.name;
    const std::string shape = dimensions.empty() ? "" : "(" + join(dimensions, ",") + ")";
    parameters.push_back(fmt::format("{}{} {}", name_of(each.array.type), shape, name));
    if (each.strides != dense_strides(each.extents)) workload.strides[name] = each.strides;
    if (each.values_end > 0) workload.values[name] = fmt::format("0:{}", each.values_end);
    lowered.inputs.push_back(each.source);
  }
  std::vector<std::string> results;
  for (const int root : outputs) {
    DefStatement& statement = statements_[defined_.at(root)];
    statement.is_output = true;
    results.push_back(statement.tensor);
  }
  bind_pointwise_chains(statements_);
  std::string text = fmt::format("def region({}) -> ({}) {{\n", join(parameters), join(results));
  for (const DefStatement& statement : statements_) text += statement.text();
  workload.source = {"region.tc", with_sizes(text, sizes) + "}\n"};
  require(footprint_.statements <= kMaxStatements && footprint_.inputs <= kMaxStatements &&
              footprint_.bytes <= kMaxTensorBytes && std::ssize(text) <= kMaxSourceBytes,
          "the region is too large for one kernel");
  return lowered;
}

}  // namespace tuneyard::graph
