#include "ir/graph/region_builder.h"

#include <algorithm>
#include <set>

#include "ir/limits.h"
#include "support/text.h"

namespace tuneyard::graph {
namespace {

/// Leaves room for the axes that rules add.
constexpr int kMostLoweredAxes = 12;
/// Smaller filters stay in a core's cache. Blocks would only cost them their epilogue.
constexpr int64_t kLeastSplitBytes = 512 << 10;
constexpr int64_t kSplitFilters = 32;
// These keep a statement well within the language's limits on nesting and on operations.
constexpr int kMostBindings = 32;
constexpr int64_t kMostWeight = 600;

/// `view`'s extents, if it is all of `root` in the same order with some axes split.
std::optional<Shape> split_extents(const Value& root, const Value& view) {
  const Domain domain = Domain::over(view.shape, view.strides);
  for (const int axis : physical_axes(view.shape, view.strides)) {
    if (view.strides[axis] != domain.strides[axis]) return std::nullopt;
  }
  if (product(view.shape) != product(root.shape) || count_of(domain.extents) > kMostLoweredAxes ||
      !axes_of_view(view.shape, view.strides, view.offset, physical_extents(root))) {
    return std::nullopt;
  }
  return domain.extents;
}

/// Adds the reads of `tensor` within `term` to `reads`.
void find_reads(Term& term, const std::string& tensor, std::vector<Term*>& reads) {
  if (term.op == Op::Read && term.name == tensor) reads.push_back(&term);
  for (Term& arg : term.args) find_reads(arg, tensor, reads);
}

}  // namespace

bool RegionBuilder::require(bool holds, const char* reason) {
  if (!holds && refusal_.empty()) refusal_ = reason;
  return refusal_.empty();
}

ScalarType RegionBuilder::type_of(const Value& value) {
  const auto type = value.scalar_type();
  require(type && (*type < ScalarType::UInt16 || is_float(*type)), "it has an unusual type");
  require(product(value.shape) > 0, "it has an empty tensor");
  require(count_of(value.shape) <= kMostLoweredAxes && product(value.shape) <= kMaxExtent &&
              value.bytes() / value.element_bytes <= kMaxExtent,
          "it has a tensor that is too large");
  return type.value_or(ScalarType::Float32);
}

TensorRef RegionBuilder::read(int value) {
  if (inlined_.has(graph_.root_of(value)))
    return inlined_.read(value, type_of(graph_.values[value]));
  const auto root = defined_.find(graph_.root_of(value));
  if (root == defined_.end()) return input(value, {});
  const Value& view = graph_.values[value];
  const Assignment& statement = statements_[root->second];
  const ScalarType type = type_of(view);
  const auto axes = axes_of_view(view.shape, view.strides, view.offset, statement.domain.extents);
  require(axes.has_value(), "it reads a view that merges the axes of a tensor of the same kernel");
  return {statement.target.name, type, view.shape, axes.value_or(std::vector<TensorRef::Axis>())};
}

bool RegionBuilder::can_pack(int value) const {
  const Value& weight = graph_.values[value];
  return !constants_.empty() && constants_[value] && weight.formulas.empty() &&
         !defined_.contains(graph_.root_of(value)) &&
         product(weight.shape) <= weight.bytes() / weight.element_bytes;
}

std::optional<TensorRef> RegionBuilder::read_split(int value) {
  const Value& weight = graph_.values[value];
  if (!can_pack(value) || weight.bytes() < kLeastSplitBytes || weight.shape[0] % kSplitFilters != 0)
    return std::nullopt;
  // Blocks, the window, the channels, and the filters of a block.
  Packing packing{.block = kSplitFilters};
  const Shape shape = packed_shape(weight, packing);
  std::vector<int> axes{0};
  for (int axis = 3; axis < count_of(shape); ++axis) axes.push_back(axis);
  axes.insert(axes.end(), {2, 1});
  packing.strides = strides_in_order(shape, axes);
  return input(value, packing);
}

bool RegionBuilder::can_block(int weights) const {
  const std::string& type = graph_.values[weights].type;
  return can_pack(weights) && (type == "float32" || type == "float64");
}

TensorRef RegionBuilder::read_blocked(int weights, int features, const std::vector<int>& order,
                                      bool is_winograd) {
  use_wanted_algorithm();
  Packing packing{.block = kFeaturesInBlock, .axis = features, .is_winograd = is_winograd};
  std::vector<int> axes(order.size());
  std::ranges::transform(order, axes.begin(),
                         [&](int axis) { return axis == features ? 0 : axis + 1; });
  axes.push_back(features + 1);
  packing.strides = strides_in_order(packed_shape(graph_.values[weights], packing), axes);
  // Its readers see the features whole.
  TensorRef tensor = input(weights, packing);
  tensor.shape.erase(tensor.shape.begin());
  tensor.shape[features] = graph_.values[weights].shape[features];
  for (TensorRef::Axis& axis : tensor.axes) {
    if (axis.factors[features + 1] != 0) axis.modulus = kFeaturesInBlock;
    if (axis.factors[0] != 0)
      std::tie(axis.divisor, axis.factors[features + 1]) = std::pair(kFeaturesInBlock, 1);
    axis.factors.erase(axis.factors.begin());
  }
  return tensor;
}

TensorRef RegionBuilder::read_packed(int value, int axis) {
  const Value& weight = graph_.values[value];
  if (!can_pack(value) || weight.shape[axis] == 1 || weight.strides[axis] == 1) return read(value);
  std::vector<int> axes = physical_axes(weight.shape, dense_strides(weight.shape));
  std::erase(axes, axis);
  axes.push_back(axis);
  return input(value, {strides_in_order(weight.shape, axes)});
}

TensorRef RegionBuilder::input(int value, const Packing& packing) {
  for (const Input& known : inputs_) {
    if (known.source.value == value && known.source.packing == packing) return known.tensor;
  }
  Value given = graph_.values[value];
  given.shape = packed_shape(given, packing);
  if (!packing.empty()) given.strides = packing.strides;
  const Shape& strides = given.strides;
  Input added{{value, packing}, {fmt::format("X{}", inputs_.size()), type_of(given), given.shape}};
  for (const int axis : physical_axes(given.shape, strides)) {
    added.tensor.axes.push_back({0, Shape(given.shape.size())});
    added.tensor.axes.back().factors[axis] = 1;
    added.extents.push_back(given.shape[axis]);
    added.strides.push_back(strides[axis]);
  }
  ++footprint_.inputs;
  footprint_.bytes += std::max(given.bytes(), product(given.shape) * given.element_bytes);
  return inputs_.emplace_back(std::move(added)).tensor;
}

void RegionBuilder::limit_values(const TensorRef& tensor, int64_t end) {
  for (Input& each : inputs_) {
    if (each.tensor.name == tensor.name && (each.values_end == 0 || end < each.values_end))
      each.values_end = end;
  }
}

Domain RegionBuilder::domain_of(int root) const {
  const Value& value = graph_.values[root];
  Domain domain = Domain::over(value.shape, value.strides);
  std::optional<Shape> extents;
  for (const int node : nodes_) {
    for (const int id : graph_.nodes[node].inputs()) {
      if (graph_.root_of(id) != root || product(graph_.values[id].shape) == 0) continue;
      const auto wanted = split_extents(value, graph_.values[id]);
      if (!wanted || (extents && extents != wanted)) return domain;
      extents = wanted;
    }
  }
  if (!extents) return domain;
  Domain split = Domain::dense(*extents);
  const auto axes = *axes_of_view(split.shape, split.strides, 0, domain.extents);
  const std::vector<int> order = physical_axes(value.shape, value.strides);
  for (size_t i = 0; i < order.size(); ++i) {
    Term& subscript = domain.at[order[i]];
    subscript = 0;
    for (int j = count_of(split.indices) - 1; j >= 0; --j) {
      const int64_t factor = axes[i].factors[j];
      if (factor == 0) continue;
      subscript =
          factor == 1 ? split.indices[j] : bracketed(extent(factor) * split.indices[j] + subscript);
    }
  }
  split.at = std::move(domain.at);
  return split;
}

TensorRef RegionBuilder::add(const Domain& domain, const Term& value, std::optional<Op> reduction,
                             const Domain& reduced) {
  TensorRef tensor{fmt::format("T{}", statements_.size()), value.type, domain.shape};
  const int64_t elements = product(domain.extents);
  const bool fits =
      elements <= kMaxExtent && product({elements, product(reduced.extents)}) <= kMaxIterations;
  if (!require(fits, "it needs a tensor that is too large")) return tensor;
  tensor.axes = *axes_of_view(domain.shape, domain.strides, 0, domain.extents);
  const Term target(Op::Read, tensor.type, tensor.name, domain.indices);
  statements_.push_back({target, domain, value, reduction, reduced});
  statements_.back().value = inlined_.expand(value, domain, statements_.back().reduced);
  ++footprint_.statements;
  footprint_.bytes += elements * bytes_of(tensor.type);
  return tensor;
}

void RegionBuilder::define(int root, const Domain& domain, const Term& value) {
  if (inlined_.has(root))
    return inlined_.define(root, domain, cast(value, type_of(graph_.values[root])));
  add(domain, cast(value, type_of(graph_.values[root])));
  if (refusal_.empty()) defined_[root] = count_of(statements_) - 1;
}

/// Turns a statement into a `where` name of the one statement that reads it, if that reads it only
/// at the element that it writes. The kernel compiler inlines only what is read once, so without
/// this the many reads in a GELU would keep it from being a matrix product's epilogue.
void RegionBuilder::bind_pointwise_chains() {
  const int count = count_of(statements_);
  Shape copies(count, 1);  // Of each value in its home, with the names written out.
  Shape weights(count);
  std::vector<int> bindings(count);
  for (int index = count - 1; index >= 0; --index) {
    Assignment& statement = statements_[index];
    statement.home = index;
    weights[index] = weight_of(statement.value);
    if (statement.is_output || statement.reduction) continue;
    std::vector<Term*> reads;
    std::set<int> homes;
    int64_t uses = 0;
    for (int later = index + 1; later < count; ++later) {
      const int known = count_of(reads);
      find_reads(statements_[later].value, statement.target.name, reads);
      if (count_of(reads) > known) homes.insert(statements_[later].home);
      uses += (count_of(reads) - known) * copies[later];
    }
    const auto is_own_element = [&](const Term* read) { return *read == statement.target; };
    if (homes.size() != 1 || !std::ranges::all_of(reads, is_own_element)) continue;
    const int home = *homes.begin();
    const int64_t total = weights[home] + uses * weights[index];
    if (statements_[home].reduction ||
        statements_[home].domain.extents != statement.domain.extents || total > kMostWeight ||
        bindings[home] == kMostBindings) {
      continue;
    }
    statement.home = home;
    copies[index] = uses;
    weights[home] = total;
    ++bindings[home];
    statement.target = {Op::Index, statement.target.type, lowercase(statement.target.name)};
    for (Term* read : reads) *read = statement.target;
  }
}

std::string RegionBuilder::statement_text(int index,
                                          const std::map<int64_t, std::string>& sizes) const {
  static const std::map<Op, std::string_view> reductions{
      {Op::Add, "+=!"}, {Op::Multiply, "*=!"}, {Op::Min, "min=!"}, {Op::Max, "max=!"}};
  const auto text_of = [&](const Assignment& each) {
    const std::string_view sign = each.reduction ? reductions.at(*each.reduction) : "=";
    return fmt::format("{} {} {}", to_text(each.target, sizes), sign, to_text(each.value, sizes));
  };
  std::vector<std::string> clauses;
  for (int earlier = 0; earlier < index; ++earlier) {
    if (statements_[earlier].home == index) clauses.push_back(text_of(statements_[earlier]));
  }
  std::vector<std::string> ranges;
  for (const Domain* each : {&statements_[index].domain, &statements_[index].reduced}) {
    for (size_t i = 0; i < each->indices.size(); ++i)
      ranges.push_back(each->indices[i].name + " in 0:" + to_text(extent(each->extents[i]), sizes));
  }
  if (!ranges.empty()) clauses.push_back(join(ranges));
  return fmt::format("    {}{}{}\n", text_of(statements_[index]),
                     clauses.empty() ? "" : "\n        where ", join(clauses, ",\n              "));
}

Lowered RegionBuilder::finish(const std::vector<int>& outputs) {
  require(!outputs.empty(), "nothing reads what the region computes");
  Lowered lowered{.outputs = outputs, .algorithm = used_};
  Workload& workload = lowered.workload;
  std::map<int64_t, std::string> sizes;
  std::vector<std::string> parameters;
  for (const Input& each : inputs_) {
    std::vector<std::string> dimensions;
    for (const int64_t size : each.extents) {
      dimensions.push_back(sizes.emplace(size, fmt::format("N{}", sizes.size())).first->second);
      workload.sizes[dimensions.back()] = size;
    }
    const std::string& name = each.tensor.name;
    const std::string shape = dimensions.empty() ? "" : "(" + join(dimensions, ",") + ")";
    parameters.push_back(fmt::format("{}{} {}", name_of(each.tensor.type), shape, name));
    if (each.strides != dense_strides(each.extents)) workload.strides[name] = each.strides;
    if (each.values_end > 0) workload.values[name] = fmt::format("0:{}", each.values_end);
    lowered.inputs.push_back(each.source);
  }
  std::vector<std::string> results;
  for (const int root : outputs) {
    Assignment& statement = statements_[defined_.at(root)];
    statement.is_output = true;
    results.push_back(statement.target.name);
  }
  bind_pointwise_chains();
  std::string text = fmt::format("def region({}) -> ({}) {{\n", join(parameters), join(results));
  for (int index = 0; index < count_of(statements_); ++index) {
    if (statements_[index].home == index) text += statement_text(index, sizes);
  }
  workload.source = {"region.tc", text + "}\n"};
  require(footprint_.statements <= kMaxStatements && footprint_.inputs <= kMaxStatements &&
              footprint_.bytes <= kMaxTensorBytes &&
              std::ssize(workload.source.text) <= kMaxSourceBytes,
          "the region is too large for one kernel");
  return lowered;
}

}  // namespace tuneyard::graph
