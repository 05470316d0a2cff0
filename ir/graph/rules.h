// The table of operators that can be lowered. To add one, add a line to its family's file.
#pragma once

#include <functional>

#include "ir/graph/region_builder.h"

namespace tuneyard::graph {

/// What a rule works with: one node's arguments, and the kernel to add statements to.
///
/// An argument that is not as expected makes the kernel refuse, which leaves the node to LibTorch.
/// The rule gets a stand-in, and may go on, as it may after a failed `require`. It must return only
/// before it indexes or divides by what it required, as in `if (!node.require(...)) return {};`.
class NodeBuilder {
 public:
  using Kind = Argument::Kind;

  NodeBuilder(RegionBuilder& builder, const Node& node);

  /// These are false if the kernel has refused, now or before.
  bool require(bool holds, const char* reason) { return kernel.require(holds, reason); }
  bool require_type(bool holds) { return require(holds, "the rule is not for this type"); }
  bool require_ranks(bool agree) { return require(agree, "its tensors' ranks do not agree"); }
  bool require_shapes(bool agree) { return require(agree, "its tensors' shapes do not agree"); }
  /// That PyTorch would broadcast `shape` to `whole`.
  bool require_broadcast(const Shape& shape, const Shape& whole);
  bool is_refused() const { return !kernel.refusal().empty(); }

  const Argument& argument(std::string_view name) const { return argument_of(node_, name); }
  /// Whether the argument is there and is not None.
  bool has(std::string_view name) const { return argument(name).kind != Kind::None; }
  bool is_tensor(std::string_view name) const { return argument(name).kind == Kind::Tensor; }
  int64_t integer(std::string_view name);
  bool flag(std::string_view name) { return has(name) && integer(name) != 0; }
  double number(std::string_view name);
  /// A bare integer counts as a list of one, and None as an empty one.
  Shape integers(std::string_view name);
  /// `count` of them, where one stands for all.
  Shape integers(std::string_view name, int count);
  /// `number` counted from the front of `count` axes.
  int axis(int64_t number, int count);

  int id(std::string_view name);
  const Value& value(std::string_view name) { return kernel.graph().values[id(name)]; }
  TensorRef tensor(std::string_view name) { return kernel.read(id(name)); }

  /// Exact, and of the type `as`.
  Term literal(double number, ScalarType as);
  Term literal(const Argument& number, ScalarType as);
  /// An element as a number of the type `work`, after rounding to `type`.
  Term element(const TensorRef& tensor, const Subscripts& at) const;
  /// Of two elements, for a sum. They may be rounded to TF32 where PyTorch would.
  Term multiplied(const Term& a, const Term& b) const;
  /// A number, or a tensor that broadcasts to the result at `domain.at`, in the type `as`.
  Term operand(std::string_view name, ScalarType as);
  /// Likewise, as `element` gives it, so a number too is rounded to `type`.
  Term operand(std::string_view name);
  /// `term` times the argument rounded to `precision`, unless that is 1 or absent.
  Term scaled(const Term& term, std::string_view name, ScalarType precision);
  /// Whether eager would run the node on a GPU, whose kernels round in other places than the CPU's.
  bool is_for_gpu() const { return result.device != "cpu"; }

  /// Adds a tensor of the type `work`.
  TensorRef temporary(const Domain& over, const Term& x) { return kernel.add(over, cast(x, work)); }

  RegionBuilder& kernel;
  const int result_id;
  const Value& result;
  const ScalarType type;  ///< The result's.
  const ScalarType work;  ///< The type that it is computed in.
  const int rank;
  Domain domain;  ///< Over the result.

 private:
  Term rounded_literal(const Argument& number, ScalarType precision);

  const Node& node_;
};

/// What grouping needs to know of an operator.
enum class Family : uint8_t {
  Pointwise,  ///< It can be an epilogue.
  Movement,
  Gather,  ///< Its operands come from outside the kernel, so that each subscript is checked.
  Reduction,
  Pooling,
  Contraction,
  Attention,
};

/// Gives the result's element at `domain.at`. It refuses unless it is sure of PyTorch's result.
using RuleFunction = std::function<Term(NodeBuilder&)>;

struct Rule {
  Family family = Family::Pointwise;
  RuleFunction element;
  int output = 0;  ///< The one of the operator's that it gives.
};

/// By operator, as in "aten::add.Tensor".
using Rules = std::map<std::string, Rule, std::less<>>;

/// `operators` is a list with spaces, as in "add.Tensor add.Scalar".
void add_rule(Rules& rules, std::string_view operators, Family family, const RuleFunction& element);
void add_pointwise_rules(Rules& rules);
void add_movement_rules(Rules& rules);
void add_reduction_rules(Rules& rules);
void add_product_rules(Rules& rules);
void add_window_rules(Rules& rules);

const Rules& all_rules();
/// Null if there is none.
const Rule* rule_for(const Node& node);

/// What a softmax subtracts from a row whose greatest element is `top`, so that a row of -inf gets
/// weights of 0. Any other row's weights add up to at least 1.
Term finite_top(NodeBuilder& node, const Term& top);

/// The node as a kernel of its own. Trying a rule is the only test that cannot disagree with it.
/// `widening` has the nodes that it is to compute where it reads them.
RegionBuilder kernel_of_node(const Graph& graph, int node, const std::vector<int>& widening = {});

}  // namespace tuneyard::graph
