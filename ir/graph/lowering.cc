#include "ir/graph/lowering.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/graph/passes.h"
#include "ir/graph/rules.h"
#include "support/text.h"

namespace tuneyard::graph {
namespace {

constexpr std::array<std::string_view, 3> kAlgorithmNames{"plain", "blocked", "winograd"};

void add_node(RegionBuilder& kernel, const Node& node) {
  const Rule* rule = rule_for(node);
  kernel.require(rule != nullptr, "there is no rule for it");
  kernel.require(!node.is_random, "it is random");
  if (!kernel.refusal().empty()) return;
  const bool has_one_output =
      rule->output < count_of(node.outputs) && node.outputs[rule->output] != kNoValue &&
      std::ranges::count(node.outputs, kNoValue) == count_of(node.outputs) - 1;
  if (!kernel.require(has_one_output, "only one of an operator's outputs can be computed")) return;
  NodeBuilder builder(kernel, node);
  if (builder.is_refused()) return;
  kernel.define(builder.result_id, builder.domain, rule->element(builder));
}

/// Empty if the argument is not a tensor.
Shape shape_of(const Graph& graph, const Node& node, std::string_view name) {
  const Argument& argument = argument_of(node, name);
  return argument.kind == Argument::Kind::Tensor ? graph.values[argument.integer].shape : Shape{};
}

}  // namespace

NodeBuilder::NodeBuilder(RegionBuilder& builder, const Node& node)
    : kernel(builder),
      result_id(node.first_output()),
      result(builder.graph().values[result_id]),
      type(builder.type_of(result)),
      work(compute_type(type)),
      rank(count_of(result.shape)),
      domain(Domain::over(result.shape, result.strides)),
      node_(node) {}

bool NodeBuilder::require_broadcast(const Shape& shape, const Shape& whole) {
  const auto fits = [](int64_t given, int64_t wanted) { return given == 1 || given == wanted; };
  return require_shapes(shape.size() <= whole.size() &&
                        std::equal(shape.rbegin(), shape.rend(), whole.rbegin(), fits));
}

int64_t NodeBuilder::integer(std::string_view name) {
  const Argument& found = argument(name);
  require(found.kind == Kind::Integer || found.kind == Kind::Bool, "an integer is missing");
  return found.integer;
}

double NodeBuilder::number(std::string_view name) {
  return argument(name).kind == Kind::Real ? argument(name).real : real(integer(name));
}

Shape NodeBuilder::integers(std::string_view name) {
  Shape numbers;
  if (has(name) && argument(name).kind != Kind::List) numbers.push_back(integer(name));
  for (const Argument& item : argument(name).items) {
    require(item.kind == Kind::Integer, "an integer is missing");
    numbers.push_back(item.integer);
  }
  // So that sums of their products cannot overflow.
  const auto is_small = [](int64_t each) { return each > -(1 << 28) && each < (1 << 28); };
  const bool are_small = std::ranges::all_of(numbers, is_small);
  return require(are_small, "a number is too large") ? numbers : Shape{};
}

Shape NodeBuilder::integers(std::string_view name, int count) {
  const Shape numbers = integers(name);
  if (numbers.size() == 1) return Shape(count, numbers[0]);
  require(count_of(numbers) == count, "a list has the wrong length");
  return is_refused() ? Shape(count) : numbers;
}

int NodeBuilder::axis(int64_t number, int count) {
  if (!require(number >= -count && number < count, "an axis is out of range")) return 0;
  return static_cast<int>(number < 0 ? number + count : number);
}

int NodeBuilder::id(std::string_view name) {
  require(is_tensor(name), "a tensor is missing");
  return is_tensor(name) ? static_cast<int>(argument(name).integer) : result_id;
}

Term NodeBuilder::literal(double number, ScalarType as) {
  if (is_float(as) && std::isfinite(number)) return cast(number, as);
  if (is_float(as)) return cast(Term(std::isnan(number) ? 0 : std::copysign(1, number)) / 0.0, as);
  const bool is_whole = std::abs(number) < 0x1p53 && number == std::trunc(number);
  if (!require(is_whole, "a number is not whole")) return {};
  return literal({.kind = Kind::Integer, .integer = static_cast<int64_t>(number)}, as);
}

Term NodeBuilder::literal(const Argument& number, ScalarType as) {
  if (number.kind == Kind::Real) return literal(number.real, as);
  require(number.kind == Kind::Integer || number.kind == Kind::Bool, "a number is missing");
  const int64_t whole = as == ScalarType::Bool ? int{number.integer != 0} : number.integer;
  require(is_float(as) || (whole >= lowest_of(as) && whole <= highest_of(as)),
          "a number does not fit its type");
  // The language has no literal for the magnitude of the lowest.
  return cast(whole == INT64_MIN ? Term(whole + 1) - 1 : Term(whole), as);
}

Term NodeBuilder::rounded_literal(const Argument& number, ScalarType precision) {
  const ScalarType held = compute_type(precision);
  Term exact = literal(number, held);
  if (held == precision) return exact;
  const double given = number.kind == Kind::Real ? number.real : real(number.integer);
  const double rounded = round_to(given, precision);
  return rounded == given ? exact : literal(rounded, held);
}

Term NodeBuilder::element(const TensorRef& tensor, const Subscripts& at) const {
  return converted(converted(tensor.at(at), type), work);
}

Term NodeBuilder::multiplied(const Term& a, const Term& b) const {
  return node_.allows_tf32 ? call("tf32", {a}) * call("tf32", {b}) : a * b;
}

Term NodeBuilder::operand(std::string_view name, ScalarType as) {
  if (!is_tensor(name)) return literal(argument(name), as);
  const TensorRef given = tensor(name);
  require_broadcast(given.shape, result.shape);
  return converted(given.at(domain.at), as);
}

Term NodeBuilder::operand(std::string_view name) {
  if (!is_tensor(name)) return rounded_literal(argument(name), type);
  return converted(operand(name, type), work);
}

Term NodeBuilder::scaled(const Term& term, std::string_view name, ScalarType precision) {
  return !has(name) || number(name) == 1 ? term : rounded_literal(argument(name), precision) * term;
}

void add_rule(Rules& rules, std::string_view operators, Family family,
              const RuleFunction& element) {
  for (const std::string& name : split(operators, ' '))
    invariant(rules.emplace("aten::" + name, Rule{family, element}).second, "one rule for a name");
}

const Rules& all_rules() {
  static const Rules all = [] {
    Rules rules;
    add_pointwise_rules(rules);
    add_movement_rules(rules);
    add_reduction_rules(rules);
    add_product_rules(rules);
    add_window_rules(rules);
    return rules;
  }();
  return all;
}

const Rule* rule_for(const Node& node) {
  const auto found = all_rules().find(node.op);
  return found == all_rules().end() ? nullptr : &found->second;
}

RegionBuilder kernel_of_node(const Graph& graph, int node, const std::vector<int>& widening) {
  RegionBuilder kernel(graph, {node});
  for (const int part : widening) {
    kernel.inline_node(part);
    add_node(kernel, graph.nodes[part]);
  }
  add_node(kernel, graph.nodes[node]);
  return kernel;
}

std::string_view name_of(Algorithm algorithm) {
  return kAlgorithmNames.at(static_cast<size_t>(algorithm));
}

Algorithm algorithm_named(std::string_view name) {
  const auto* found = std::ranges::find(kAlgorithmNames, name);
  if (found == kAlgorithmNames.end())
    throw InputError("'{}' is no algorithm", printable(std::string(name)));
  return static_cast<Algorithm>(found - kAlgorithmNames.begin());
}

std::string_view refusal_of(const Graph& graph, int node) {
  return kernel_of_node(graph, node).refusal();
}

bool is_contraction(const Node& node) {
  if (const Rule* rule = rule_for(node))
    return rule->family == Family::Contraction || rule->family == Family::Attention;
  return node.op.starts_with("aten::conv") || node.op.starts_with("aten::_scaled_dot_product");
}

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

double operations_of(const Graph& graph, int node) {
  const Node& counted = graph.nodes[node];
  // Each gradient of a convolution takes what the convolution does.
  const Shape seeds = is_contraction(counted) ? shape_of(graph, counted, "grad_output") : Shape();
  double elements = 0;
  for (const int id : counted.outputs) {
    if (id != kNoValue) elements += real(product(seeds.empty() ? graph.values[id].shape : seeds));
  }
  if (is_contraction(counted)) return 2 * elements * terms_of(graph, counted);
  const Rule* rule = rule_for(counted);
  if (rule && rule->family != Family::Reduction && rule->family != Family::Pooling) return elements;
  for (const int id : counted.inputs()) elements += real(product(graph.values[id].shape));
  return elements;
}

Lowered lower(const Graph& graph, const std::vector<int>& nodes, Algorithm algorithm) {
  const auto exists = [&](int node) { return node >= 0 && node < count_of(graph.nodes); };
  if (!std::ranges::all_of(nodes, exists) ||
      std::ranges::adjacent_find(nodes, std::greater_equal()) != nodes.end())
    throw InputError("a region's nodes must be the graph's, in ascending order");
  RegionBuilder kernel(graph, nodes, constant_values(graph), algorithm);
  const std::vector<int> readers = widening_readers(graph);
  for (const int index : nodes) {
    const Node& node = graph.nodes[index];
    if (std::ranges::binary_search(nodes, readers[index])) kernel.inline_node(index);
    add_node(kernel, node);
    if (kernel.refusal().empty()) continue;
    throw InputError("'{}' ({}) cannot be in a generated kernel: {}", printable(node.id),
                     printable(node.op), kernel.refusal());
  }
  Lowered lowered = kernel.finish(escaping_roots(graph, nodes));
  if (!kernel.refusal().empty()) throw InputError("{}", kernel.refusal());
  return lowered;
}

}  // namespace tuneyard::graph
