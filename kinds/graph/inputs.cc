#include "kinds/graph/inputs.h"

#include <algorithm>
#include <cmath>

#include "ir/graph/lowering.h"

namespace tuneyard {
namespace {

InputRange range_of(const graph::Value& value, ScalarType type, double fan_in) {
  if (!is_float(type)) {
    const Range range = value.range.value_or(Range{0, type == ScalarType::Bool ? 2 : 1});
    return {{range.begin}, {range.end}};
  }
  const bool is_weight = value.kind == graph::Value::Kind::Weight;
  if (is_weight && value.shape.size() < 2) return {{.real = 0.5}, {.real = 1}};
  const double scale =
      std::sqrt(is_weight ? real(value.shape[0]) / real(product(value.shape)) : 1 / fan_in);
  return {{.real = -scale}, {.real = scale}};
}

}  // namespace

std::unique_ptr<TrialTensor> allocate(const graph::Value& value, TrialMemory& memory) {
  const ScalarType type = value.scalar_type().value_or(ScalarType::UInt8);
  return memory.allocate({value.name, type, {value.bytes() / bytes_of(type)}, {1}},
                         GuardedMemory::Fit::Aligned);
}

std::vector<double> fan_ins_of_inputs(const graph::Graph& graph) {
  std::vector<double> fan_ins(graph.values.size(), 1);
  for (const graph::Node& node : graph.nodes) {
    // An attention averages its terms.
    if (!graph::is_contraction(node) ||
        graph::argument_of(node, "key").kind == graph::Argument::Kind::Tensor)
      continue;
    const std::vector<int> operands = node.inputs();
    const auto is = [&](int id, graph::Value::Kind kind) {
      return graph.values[graph.root_of(id)].kind == kind;
    };
    if (std::ranges::none_of(operands,
                             [&](int id) { return is(id, graph::Value::Kind::Computed); }))
      continue;
    for (const int id : operands) {
      const int root = graph.root_of(id);
      if (is(id, graph::Value::Kind::Input) && graph.values[root].shape.size() >= 2)
        fan_ins[root] = std::max(fan_ins[root], graph::terms_of(graph, node));
    }
  }
  return fan_ins;
}

std::unique_ptr<TrialTensor> make_up(const graph::Value& value, TrialMemory& memory, Random& random,
                                     double fan_in) {
  std::unique_ptr<TrialTensor> tensor = allocate(value, memory);
  if (const auto type = value.scalar_type(); type && value.bytes() > 0) {
    tensor->make_up(range_of(value, *type, fan_in), InputKind::Real, random);
  } else {
    tensor->fill(0);
  }
  return tensor;
}

}  // namespace tuneyard
