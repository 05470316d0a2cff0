// Small graphs, written node by node.
#pragma once

#include <gmock/gmock.h>

#include <cmath>

#include "ir/graph/graph.h"
#include "ir/graph/lowering.h"
#include "ir/graph/passes.h"
#include "ir/interpreter.h"

namespace tuneyard::graph::test {

using Kind = Argument::Kind;
using Numbers = std::vector<double>;
using Groups = std::vector<std::vector<int>>;

inline constexpr double kInf = HUGE_VAL;

inline auto near(const Numbers& expected) {
  return testing::Pointwise(testing::NanSensitiveDoubleNear(1e-5), expected);
}

inline Argument of(const char* name, int value) { return {Kind::Tensor, name, value}; }
inline Argument whole(const char* name, int64_t number) { return {Kind::Integer, name, number}; }
inline Argument number(const char* name, double value) { return {Kind::Real, name, 0, value}; }
inline Argument word(const char* name, const char* text) { return {Kind::Text, name, 0, 0, text}; }
inline Argument list(const char* name, const Shape& numbers, Kind kind = Kind::Integer) {
  Argument result{Kind::List, name};
  for (const int64_t each : numbers) result.items.push_back({kind, "", each});
  return result;
}

/// Builds a graph, and runs its groups' kernels in the interpreter.
class Program {
 public:
  int input(const Shape& shape, const Numbers& values = {}, const char* type = "float32") {
    return graph.inputs.emplace_back(root(Value::Kind::Input, shape, type, values));
  }

  int weight(const Shape& shape, const Numbers& values = {}) {
    return graph.weights.emplace_back(root(Value::Kind::Weight, shape, "float32", values));
  }

  int view(int base, const Shape& shape, const Shape& strides, int64_t offset = 0) {
    const Value& like = graph.values[base];
    graph.values.push_back(
        {Value::Kind::View, "", like.type, like.element_bytes, shape, strides, base, offset});
    return count_of(graph.values) - 1;
  }

  int op(const std::string& name, const std::vector<Argument>& arguments, const Shape& shape,
         const char* type = "float32") {
    const int id = root(Value::Kind::Computed, shape, type, {});
    graph.nodes.push_back({fmt::format("m/{}", id), "aten::" + name, arguments, {id}});
    return id;
  }

  int unary(const std::string& name, int self) {
    return op(name, {of("self", self)}, Shape(graph.values[self].shape));
  }

  int binary(const std::string& name, int self, int other) {
    return op(name + ".Tensor", {of("self", self), of("other", other)},
              Shape(graph.values[self].shape));
  }

  Groups groups(const std::vector<int>& results, Greed greed = Greed::Usual) {
    graph.results = graph.outputs = results;
    graph = read_graph(to_text(graph));
    joining.resize(graph.nodes.size());
    return group_nodes(graph, joining, greed);
  }

  Numbers run(int result) {
    const Groups all = groups({result}, Greed::All);
    const std::vector<bool> constant = constant_nodes(graph);
    for (int node = 0; node < count_of(constant); ++node) {
      if (constant[node]) run_region({node});
    }
    for (const std::vector<int>& group : all) run_region(group);
    return elements(result);
  }

  bool lowers_last() const { return can_lower(graph, count_of(graph.nodes) - 1); }

  Graph graph;
  std::vector<Joining> joining;

 private:
  int root(Value::Kind kind, const Shape& shape, const char* name, const Numbers& values) {
    const auto type = scalar_type_named(name);
    graph.values.push_back(
        {kind, "x", name, type ? bytes_of(*type) : 8, shape, dense_strides(shape)});
    const int id = count_of(graph.values) - 1;
    if (!values.empty()) memory_[id] = Tensor::allocate(*type, shape);
    for (int i = 0; i < count_of(values); ++i)
      memory_[id].set(position_of(i, shape),
                      convert({.real = values[i]}, ScalarType::Float64, *type));
    return id;
  }

  Tensor tensor(int id) const {
    const Value& value = graph.values[id];
    const Tensor& base = memory_.at(graph.root_of(id));
    return {base.type, value.shape, value.strides, base.data + value.offset * value.element_bytes,
            base.owner};
  }

  Numbers elements(int id) const {
    const Tensor all = tensor(id);
    Numbers numbers(product(all.shape));
    for (int i = 0; i < count_of(numbers); ++i)
      numbers[i] = to_double(all.get(position_of(i, all.shape)), all.type);
    return numbers;
  }

  void run_region(const std::vector<int>& nodes) {
    const Lowered lowered = lower(graph, nodes);
    const Analysis analysis = analyse(lowered.workload);
    EXPECT_THAT(analysis.warnings, testing::IsEmpty());
    std::vector<Tensor> inputs;
    for (const auto& [id, packing] : lowered.inputs) {
      Tensor given = tensor(id);
      if (!packing.empty()) {
        const Tensor plain = given;
        given = Tensor::allocate(
            {"", given.type, packed_shape(graph.values[id], packing), packing.strides});
        pack(graph.values[id], plain.data, packing, given.data,
             [&](const Value& part, const std::byte* from, std::byte* to, const Shape& strides) {
               copy_elements({given.type, part.shape, part.strides, const_cast<std::byte*>(from)},
                             {given.type, part.shape, strides, to});
             });
      }
      const TensorInfo& info = analysis.kernel.tensors[inputs.size()];
      inputs.push_back({info.type, info.shape, info.strides, given.data, given.owner});
    }
    const std::vector<Tensor> outputs = Interpreter(analysis.kernel, inputs).outputs();
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_EQ(outputs[i].type, graph.values[lowered.outputs[i]].scalar_type());
      memory_[lowered.outputs[i]] = outputs[i];
    }
  }

  std::map<int, Tensor> memory_;
};

class Graphs : public testing::Test, public Program {
 protected:
  int convolve(int x, int filters, const Shape& shape, int64_t padding, int64_t parts = 1) {
    return op("conv1d",
              {of("input", x),
               of("weight", filters),
               {Kind::None, "bias"},
               list("stride", {1}),
               list("padding", {padding}),
               list("dilation", {1}),
               whole("groups", parts)},
              shape);
  }

  int normalise(int x) {
    return op("_native_batch_norm_legit_no_training",
              {of("input", x), of("weight", weight({2}, {2, 3})), of("bias", weight({2}, {1, -1})),
               of("running_mean", weight({2}, {1, 2})), of("running_var", weight({2}, {3, 0})),
               number("eps", 1)},
              Shape(graph.values[x].shape));
  }

  Summary analysis() const {
    return analyse_graph({.source = {"model", to_text(graph)}, .kind = graph::kKind});
  }
};

}  // namespace tuneyard::graph::test
