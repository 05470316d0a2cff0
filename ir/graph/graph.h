// A captured PyTorch program: functional, with concrete shapes, and with no weights' values. If it
// has sizes that vary, its numbers are those at its typical sizes, and sizes.h gives the others.
//
// Every value that is not a view is a root, which has memory of its own with no gaps or overlaps,
// in any order of its axes. A view is a root's memory under other strides, so it needs no operator.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/kernel.h"

namespace tuneyard::graph {

inline constexpr int kNoValue = -1;
inline constexpr int kNoFormula = -1;

class Formulas;

/// A number that may differ from call to call.
struct Size {
  std::string name;  ///< For messages only.
  int64_t least = 1;
  int64_t most = 1;
  int64_t value = 1;
};

struct Value {
  enum class Kind : uint8_t { Input, Weight, Computed, View };

  Kind kind = Kind::Computed;
  std::string name;  ///< For a weight, its path in the module.
  std::string type;  ///< As PyTorch calls it: "float32", "complex64".
  int element_bytes = 4;
  Shape shape;  ///< An extent may be 0.
  Shape strides;
  int base = kNoValue;  ///< A view's root, which has its type.
  int64_t offset = 0;   ///< Of a view, in elements.
  /// Where the caller has an input or a weight, or wants a result: "cpu", "cuda:0" or "hip:1".
  std::string device = "cpu";
  std::optional<Range> range;  ///< To make up an input or a weight of integers from.
  /// Empty unless it varies: one for each extent, then for each stride, then for the offset.
  std::vector<int> formulas;

  /// Nothing if kernels do not have it.
  std::optional<ScalarType> scalar_type() const;
  /// From its first element to the end of its last; 0 if it has none.
  int64_t bytes() const;
  /// As in "float32(3,4)".
  std::string describe() const;
};

/// Of an operator. Layouts and memory formats are LibTorch's integers for them.
struct Argument {
  enum class Kind : uint8_t { None, Bool, Integer, Real, Text, Tensor, Type, Device, List };

  Kind kind = Kind::None;
  std::string name;     ///< In the operator's schema; empty within a list.
  int64_t integer = 0;  ///< Also a bool, or a tensor's value.
  double real = 0;
  std::string text;  ///< Also a type's name. A device is always the one that the operator runs on.
  std::vector<Argument> items;
  int formula = kNoFormula;  ///< Of an integer or a real.
};

struct Node {
  std::string id;  ///< Unique and stable, with the module's path: "layer1.0.conv1/conv2d".
  std::string op;  ///< As in "aten::add.Tensor", or "aten::relu" for a default overload.
  std::vector<Argument> arguments;  ///< All of the schema's, in its order.
  std::vector<int> outputs;  ///< Roots, with lists flattened; kNoValue for what nothing reads.
  bool is_random = false;
  bool allows_tf32 = false;  ///< See `with_precision`. It is not part of the text.

  /// The values among its arguments, in order.
  std::vector<int> inputs() const;
  /// The first that something reads, or kNoValue.
  int first_output() const;
};

struct Graph {
  /// After a call, the input or weight `to` has the elements of `from`, whose root is a result.
  struct Write {
    int to = 0;
    int from = 0;
  };

  std::string name;
  std::vector<Value> values;  ///< A view comes after its root.
  std::vector<Node> nodes;    ///< In an order in which they can run.
  std::vector<int> inputs;
  std::vector<int> weights;
  std::vector<int> results;  ///< Computed roots, each once, which a call gives fresh memory.
  std::vector<Write> writes;
  std::vector<int> outputs;  ///< What the caller gets. Each root is an input, a weight or a result.
  /// Whether a plan may fold and pack copies of the weights. If not, it reads them at each call.
  bool has_frozen_weights = true;
  /// How many of the last outputs only a backward pass reads.
  int residual_count = 0;
  bool is_backward = false;  ///< Its results are gradients.
  std::vector<Size> sizes;
  std::shared_ptr<const Formulas> formulas;  ///< Null if there are no sizes.
  std::vector<int> conditions;               ///< Formulas that the sizes must make true.

  int root_of(int value) const { return values[value].base < 0 ? value : values[value].base; }
};

/// One of kind None if the node has none of that name.
const Argument& argument_of(const Node& node, std::string_view name);

/// Calls `visit` with each tensor among `arguments`, in order, those in lists too.
template <typename Arguments, typename Visit>
void for_each_tensor(Arguments& arguments, const Visit& visit) {
  for (auto& argument : arguments) {
    if (argument.kind == Argument::Kind::Tensor) visit(argument);
    for_each_tensor(argument.items, visit);
  }
}

/// Whether an argument or an output depends on the sizes.
bool varies(const Graph& graph, const Node& node);
bool vary(const Graph& graph, const std::vector<int>& nodes);

/// Throws InputError for a number that is out of range, or a view that reaches outside `root`.
void check_layout(const Value& value, const Value& root);

/// By value: the node that computes it, or -1.
std::vector<int> producers_of(const Graph& graph);

/// Throws InputError unless `graph` is all that graph.h promises. A computed value may lack a node
/// if nothing reads it, as `simplify` leaves some.
void check_graph(const Graph& graph);

/// From the JSON that docs/architecture.md describes. Checks all that the comments above promise,
/// and that each view lies within its root. Throws InputError.
Graph read_graph(const std::string& text);
std::string to_text(const Graph& graph);

}  // namespace tuneyard::graph
