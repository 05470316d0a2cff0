#include "ir/graph/lowering.h"

#include <algorithm>

#include "ir/graph/arguments.h"
#include "ir/graph/passes.h"
#include "ir/graph/rules.h"
#include "support/text.h"

namespace tuneyard::graph {
namespace {

Rules make_rules() {
  Rules rules;
  add_pointwise_rules(rules);
  add_movement_rules(rules);
  add_reduction_rules(rules);
  add_product_rules(rules);
  add_window_rules(rules);
  return rules;
}

void write_node(DefWriter& def, const Node& node) {
  const Rule* rule = rule_for(node);
  require(rule != nullptr, "there is no rule for it");
  Site site(def, node);
  rule->write(site);
}

/// Empty if the argument is not a tensor.
Shape shape_of(const Graph& graph, const Node& node, std::string_view name) {
  const Argument& argument = argument_of(node, name);
  return argument.kind == Argument::Kind::Tensor ? graph.values[argument.integer].shape : Shape{};
}

/// The products that are summed for each element of a contraction's result.
double terms_of(const Graph& graph, const Node& node) {
  if (const Shape key = shape_of(graph, node, "key"); key.size() >= 2)
    return 2 * real(key[key.size() - 2]);
  if (const Shape weight = shape_of(graph, node, "weight"); !weight.empty())
    return real(product({weight.begin() + 1, weight.end()}));
  for (const char* name : {"mat1", "batch1", "self"}) {
    if (const Shape left = shape_of(graph, node, name); !left.empty()) return real(left.back());
  }
  return 1;
}

}  // namespace

void Rules::add(std::string_view operators, Family family,
                const std::function<void(Site&)>& write) {
  for (const std::string& name : split(operators, ' '))
    invariant(rules_.emplace("aten::" + name, Rule{family, write}).second,
              "two rules for one name");
}

const Rule* Rules::find(std::string_view op) const {
  const auto found = rules_.find(op);
  return found == rules_.end() ? nullptr : &found->second;
}

std::vector<std::string> Rules::operators() const {
  std::vector<std::string> names;
  names.reserve(rules_.size());
  for (const auto& [name, rule] : rules_) names.push_back(name);
  return names;
}

const Rules& all_rules() {
  static const Rules rules = make_rules();
  return rules;
}

const Rule* rule_for(const Node& node) { return all_rules().find(node.op); }

std::optional<Footprint> footprint_of(const Graph& graph, int node) {
  if (!rule_for(graph.nodes[node])) return std::nullopt;
  // Trying the rule is the only test that cannot disagree with it.
  DefWriter def(graph, {node});
  try {
    write_node(def, graph.nodes[node]);
  } catch (const InputError&) {
    return std::nullopt;
  }
  return def.footprint();
}

bool can_lower(const Graph& graph, int node) { return footprint_of(graph, node).has_value(); }

bool is_contraction(const Node& node) {
  if (const Rule* rule = rule_for(node))
    return rule->family == Family::Contraction || rule->family == Family::Attention;
  return node.op.starts_with("aten::conv") || node.op.starts_with("aten::_scaled_dot_product");
}

double operations_of(const Graph& graph, int node) {
  const Node& counted = graph.nodes[node];
  double elements = 0;
  for (const int id : counted.outputs) {
    if (id != kNoValue) elements += real(product(graph.values[id].shape));
  }
  if (is_contraction(counted)) return 2 * elements * terms_of(graph, counted);
  const Rule* rule = rule_for(counted);
  if (rule && rule->family != Family::Reduction && rule->family != Family::Pooling) return elements;
  for (const int id : counted.inputs()) elements += real(product(graph.values[id].shape));
  return elements;
}

Lowered lower(const Graph& graph, const std::vector<int>& nodes) {
  const auto exists = [&](int node) { return node >= 0 && node < count_of(graph.nodes); };
  require(std::ranges::all_of(nodes, exists) &&
              std::ranges::adjacent_find(nodes, std::greater_equal()) == nodes.end(),
          "a region's nodes must be the graph's, in ascending order");
  DefWriter def(graph, nodes, constant_values(graph));
  for (const int index : nodes) {
    const Node& node = graph.nodes[index];
    try {
      write_node(def, node);
    } catch (const InputError& error) {
      throw InputError("'{}' ({}) cannot be in a generated kernel: {}", printable(node.id),
                       printable(node.op), error.what());
    }
  }
  return def.finish(escaping_roots(graph, nodes));
}

}  // namespace tuneyard::graph
