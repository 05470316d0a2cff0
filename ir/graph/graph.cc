#include "ir/graph/graph.h"

#include <algorithm>
#include <set>

#include "support/error.h"
#include "support/text.h"

namespace tuneyard::graph {
namespace {

constexpr int kMostAxes = 64;
/// Low enough that the sizes of all of a graph's values can be added up.
constexpr int64_t kMostElements = int64_t{1} << 40;

bool is_device(std::string_view name) {
  if (!name.starts_with("cuda:") && !name.starts_with("hip:")) return name == "cpu";
  const std::string_view number = name.substr(name.find(':') + 1);
  return !number.empty() && number.size() <= 3 &&
         std::ranges::all_of(number, [](char c) { return c >= '0' && c <= '9'; });
}

bool has_no_gaps_or_overlaps(const Value& value) {
  if (product(value.shape) == 0) return true;
  std::multiset<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < value.shape.size(); ++axis) {
    if (value.shape[axis] > 1) axes.emplace(value.strides[axis], value.shape[axis]);
  }
  int64_t expected = 1;
  for (const auto& [stride, extent] : axes) {
    if (stride != expected) return false;
    expected *= extent;
  }
  return true;
}

bool has_legal_numbers(const Value& value) {
  const auto is_legal = [](int64_t number) { return number >= 0 && number <= kMostElements; };
  Shape extents = value.shape;
  std::erase(extents, 0);
  return std::ranges::all_of(extents, is_legal) && std::ranges::all_of(value.strides, is_legal) &&
         is_legal(value.offset) && is_legal(product(extents));
}

bool is_within(const Value& view, const Value& root) {
  return view.bytes() == 0 || view.bytes() <= root.bytes() - view.offset * view.element_bytes;
}

bool has_formula(const Argument& argument) {
  return argument.formula != kNoFormula || std::ranges::any_of(argument.items, has_formula);
}

class Checker {
 public:
  explicit Checker(const Graph& graph) : graph_(graph), ready_(graph.values.size()) {}

  void run() {
    for (int id = 0; id < count_of(graph_.values); ++id) check_value(id);
    take_given(graph_.inputs, Value::Kind::Input, "inputs");
    take_given(graph_.weights, Value::Kind::Weight, "weights");
    for (const Node& node : graph_.nodes) check_node(node);
    for (const int id : graph_.results) {
      if (readable(id, "the results").kind != Value::Kind::Computed || !results_.insert(id).second)
        fail(id, "cannot be a result, since those are computed roots, each listed once");
    }
    std::set<int> written;
    for (const Graph::Write& write : graph_.writes) {
      check_write(write);
      if (!written.insert(write.to).second) fail(write.to, "is written twice");
    }
    for (const int id : graph_.outputs) {
      readable(id, "the outputs");
      const int root = graph_.root_of(id);
      if (graph_.values[root].kind == Value::Kind::Computed && !results_.contains(root))
        fail(id, "is an output, but its root is not among the results");
    }
  }

 private:
  [[noreturn]] void fail(int id, std::string_view fault) const {
    throw InputError("value {} of the graph ('{}') {}", id, printable(graph_.values[id].name),
                     fault);
  }

  const Value& existing(int id, std::string_view user) const {
    if (id < 0 || id >= count_of(graph_.values))
      throw InputError("the graph has no value {}, for {}", id, printable(user));
    return graph_.values[id];
  }

  const Value& readable(int id, std::string_view user) const {
    const Value& value = existing(id, user);
    if (!ready_[graph_.root_of(id)])
      fail(id, fmt::format("is needed for {} before any node computes it", printable(user)));
    return value;
  }

  void check_value(int id) const {
    const Value& value = graph_.values[id];
    const auto type = value.scalar_type();
    if (value.type.empty() || value.element_bytes < 1 || value.element_bytes > 16 ||
        (type && bytes_of(*type) != value.element_bytes)) {
      fail(id, "has no type, or the wrong element_bytes for it");
    }
    if (count_of(value.shape) > kMostAxes) fail(id, "has too many axes");
    if (value.strides.size() != value.shape.size()) fail(id, "needs one stride for each axis");
    if (!has_legal_numbers(value))
      fail(id, "has an extent, a stride or an offset that is negative or too large");
    if (value.kind == Value::Kind::Weight && !value.formulas.empty())
      fail(id, "is a weight, so its shape cannot vary");
    if (!is_device(value.device)) fail(id, "needs a device such as cpu, cuda:0 or hip:0");
    if (value.range && value.range->begin >= value.range->end) fail(id, "has an empty range");
    if (value.kind == Value::Kind::View) {
      check_view(id);
    } else if (value.base != kNoValue || value.offset != 0) {
      fail(id, "has a base or an offset, but is not a view");
    } else if (!has_no_gaps_or_overlaps(value)) {
      fail(id, "has gaps or overlaps, but is not a view");
    }
  }

  void check_view(int id) const {
    const Value& view = graph_.values[id];
    if (view.base < 0 || view.base >= id || graph_.values[view.base].kind == Value::Kind::View)
      fail(id, "needs an earlier root as its base");
    const Value& root = graph_.values[view.base];
    if (root.type != view.type || root.element_bytes != view.element_bytes)
      fail(id, "has another type than its root");
    if (!is_within(view, root)) fail(id, "reaches outside its root");
  }

  void take_given(const std::vector<int>& ids, Value::Kind kind, std::string_view list) {
    const std::string rule = fmt::format("must be among the {} once if it is one, else not", list);
    for (const int id : ids) {
      if (existing(id, fmt::format("the {}", list)).kind != kind || ready_[id]) fail(id, rule);
      ready_[id] = true;
    }
    for (int id = 0; id < count_of(graph_.values); ++id) {
      if (graph_.values[id].kind == kind && !ready_[id]) fail(id, rule);
    }
  }

  void check_node(const Node& node) {
    if (node.id.empty() || !ids_.insert(node.id).second)
      throw InputError("the graph's nodes need distinct ids, but one is '{}'", printable(node.id));
    const std::string user = fmt::format("the node '{}'", node.id);
    if (node.op.find("::") == std::string::npos)
      throw InputError("{} needs an operator such as aten::relu", printable(user));
    for (const int id : node.inputs()) readable(id, user);
    for (const int id : node.outputs) {
      if (id == kNoValue) continue;
      if (existing(id, user).kind != Value::Kind::Computed || ready_[id])
        fail(id, "is a node's output, so it must be a computed root that no other node gives");
      ready_[id] = true;
    }
  }

  void check_write(const Graph::Write& write) const {
    const Value& to = existing(write.to, "a write");
    const Value& from = readable(write.from, "a write");
    if (graph_.values[graph_.root_of(write.to)].kind == Value::Kind::Computed)
      fail(write.to, "is written, but is neither an input nor a weight");
    if (!results_.contains(graph_.root_of(write.from)))
      fail(write.from, "is written to another, but its root is not among the results");
    if (to.type != from.type || to.element_bytes != from.element_bytes || to.shape != from.shape)
      fail(write.to, "is written from a value of another type or shape");
  }

  const Graph& graph_;
  std::vector<bool> ready_;  // By root: it has elements by now.
  std::set<std::string> ids_;
  std::set<int> results_;
};

}  // namespace

void check_graph(const Graph& graph) { Checker(graph).run(); }

void check_layout(const Value& value, const Value& root) {
  if (!has_legal_numbers(value) ||
      !(value.kind == Value::Kind::View ? is_within(value, root) : has_no_gaps_or_overlaps(value)))
    throw InputError("at these sizes, '{}' cannot be {}", printable(value.name), value.describe());
}

bool varies(const Graph& graph, const Node& node) {
  if (graph.sizes.empty()) return false;
  const auto has_formulas = [&](int id) {
    return id != kNoValue &&
           !(graph.values[id].formulas.empty() && graph.values[graph.root_of(id)].formulas.empty());
  };
  return std::ranges::any_of(node.arguments, has_formula) ||
         std::ranges::any_of(node.inputs(), has_formulas) ||
         std::ranges::any_of(node.outputs, has_formulas);
}

bool vary(const Graph& graph, const std::vector<int>& nodes) {
  return std::ranges::any_of(nodes, [&](int node) { return varies(graph, graph.nodes[node]); });
}

std::optional<ScalarType> Value::scalar_type() const {
  const auto found = scalar_type_named(type);
  return found && name_of(*found) == type ? found : std::nullopt;
}

int64_t Value::bytes() const {
  if (product(shape) == 0) return 0;
  Wide last = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) last += Wide{shape[axis] - 1} * strides[axis];
  return static_cast<int64_t>(std::min<Wide>((last + 1) * element_bytes, INT64_MAX));
}

std::string Value::describe() const { return fmt::format("{}({})", type, join(shape, ",")); }

int Node::first_output() const {
  const auto found = std::ranges::find_if(outputs, [](int each) { return each != kNoValue; });
  return found == outputs.end() ? kNoValue : *found;
}

std::vector<int> Node::inputs() const {
  std::vector<int> values;
  for_each_tensor(arguments, [&](const Argument& tensor) {
    values.push_back(static_cast<int>(tensor.integer));
  });
  return values;
}

const Argument& argument_of(const Node& node, std::string_view name) {
  static const Argument none;
  const auto found = std::ranges::find(node.arguments, name, &Argument::name);
  return found == node.arguments.end() ? none : *found;
}

std::vector<int> producers_of(const Graph& graph) {
  std::vector<int> producers(graph.values.size(), -1);
  for (int node = 0; node < count_of(graph.nodes); ++node) {
    for (const int output : graph.nodes[node].outputs) {
      if (output != kNoValue) producers[output] = node;
    }
  }
  return producers;
}

}  // namespace tuneyard::graph
