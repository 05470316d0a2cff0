#include "ir/graph/graph.h"

#include <gmock/gmock.h>

#include <cmath>

#include "ir/graph/lowering.h"
#include "ir/graph/passes.h"
#include "ir/graph/rules.h"
#include "ir/interpreter.h"
#include "kernels/fusion.h"
#include "support/random.h"
#include "support/text.h"

namespace tuneyard::graph {
namespace {

using Kind = Argument::Kind;
using Numbers = std::vector<double>;
using Groups = std::vector<std::vector<int>>;
using testing::HasSubstr;

constexpr double kInf = HUGE_VAL;

auto near(const Numbers& expected) {
  return testing::Pointwise(testing::NanSensitiveDoubleNear(1e-5), expected);
}

Argument of(const char* name, int value) { return {Kind::Tensor, name, value}; }
Argument whole(const char* name, int64_t number) { return {Kind::Integer, name, number}; }
Argument number(const char* name, double value) { return {Kind::Real, name, 0, value}; }
Argument word(const char* name, const char* text) { return {Kind::Text, name, 0, 0, text}; }
Argument list(const char* name, const Shape& numbers, Kind kind = Kind::Integer) {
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
    for (const auto& [id, packed_strides] : lowered.inputs) {
      Tensor given = tensor(id);
      if (!packed_strides.empty()) {
        const Value view = packed_view(graph.values[id], packed_strides);
        const Tensor plain{given.type, view.shape, view.strides, given.data, given.owner};
        given = Tensor::allocate({"", given.type, view.shape, packed_strides});
        copy_elements(plain, given);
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

TEST_F(Graphs, BadTextIsRefusedWithItsCause) {
  groups({unary("relu", view(input({2, 3}), {3}, {1}, 3))});
  const std::string text = to_text(graph);
  const std::vector<std::array<std::string, 3>> faults{
      {R"("format":1)", R"("format":2)", "has format 2"},
      {R"("offset":3)", R"("offset":4)", "reaches outside its root"},
      {R"("base":0)", R"("base":1)", "needs an earlier root"},
      {R"("strides":[3,1])", R"("strides":[4,1])", "has gaps"},
      {R"("shape":[2,3])", R"("shape":[-2,3])", "negative or too large"},
      {R"("shape":[2,3])", R"("shape":"2,3")", "needs a list"},
      {R"({"value":1})", R"({"value":9})", "has no value 9"},
      {R"({"value":1})", R"({"value":2})", "before any node computes it"},
      {R"({"value":1})", R"({"what":1})", "an operator's argument"},
      {R"("results":[2])", R"("results":[])", "not among the results"},
      {R"("inputs":[0])", R"("inputs":[0,0])", "among the inputs once"},
      {R"("writes":[])", R"("writes":[{"to":0,"from":2}])", "another type or shape"}};
  for (const auto& fault : faults) {
    EXPECT_THAT([&] { read_graph(replace_all(text, fault[0], fault[1])); },
                testing::ThrowsMessage<InputError>(HasSubstr(fault[2])));
  }
}

TEST_F(Graphs, IdentityIgnoresNamesAndTheStructureIgnoresSizesAndNumbers) {
  groups({op("mul.Tensor", {of("self", input({4})), number("other", -kInf)}, {4})});
  const Summary first = analysis();
  graph.name = graph.nodes[0].id = graph.values[0].name = "other";
  EXPECT_EQ(analysis().signature, first.signature);
  graph.nodes[0].arguments[1].real = 2;
  EXPECT_NE(analysis().signature, first.signature);
  graph.values[0].shape = graph.values[1].shape = {5};
  EXPECT_EQ(analysis().signature.shapes, "(5)");
  EXPECT_EQ(analysis().structure, first.structure);
  graph.nodes[0].op = "aten::div.Tensor";
  EXPECT_NE(analysis().structure, first.structure);
}

TEST_F(Graphs, ABatchNormFoldsIntoTheConvolutionBeforeIt) {
  const int y =
      normalise(convolve(input({1, 1, 2}, {1, 2}), weight({2, 1, 1}, {3, 4}), {1, 2, 2}, 0));
  EXPECT_THAT(run(y), near({3, 6, 5, 17}));
  unary("exp", y);
  graph = simplify(graph);
  EXPECT_EQ(std::ranges::count(constant_nodes(graph), false), 1);
  EXPECT_THAT(run(y), near({3, 6, 5, 17}));
}

TEST_F(Graphs, NothingIsMadeBeforehandOfWeightsThatAreNotFrozen) {
  groups({normalise(convolve(input({1, 1, 2}), weight({2, 1, 1}), {1, 2, 2}, 0))});
  EXPECT_EQ(to_text(graph).find("frozen"), std::string::npos);
  graph.has_frozen_weights = false;
  graph = simplify(read_graph(to_text(graph)));
  EXPECT_EQ(constant_nodes(graph), std::vector<bool>(2, false));
  EXPECT_EQ(std::ranges::count(constant_values(graph), true), 0);
}

TEST_F(Graphs, ANormStaysIfItsInputIsNeededOrAWeightIsWritten) {
  const int filters = weight({2, 1, 1});
  const int x = convolve(input({1, 1, 2}), filters, {1, 2, 2}, 0);
  const int y = normalise(x);
  groups({x, y});
  EXPECT_EQ(simplify(graph).nodes.size(), 2);
  const int next = unary("neg", filters);
  graph.writes = {{filters, next}};
  groups({y, next});
  EXPECT_EQ(simplify(graph).nodes.size(), 3);
}

TEST_F(Graphs, EqualRegionsHaveEqualTexts) {
  int x = input({2, 3});
  for (int i = 0; i < 2; ++i)
    x = binary("mul", unary("tanh", x), view(weight({3}), {2, 3}, {0, 1}));
  groups({x});
  const std::string text = to_text(subgraph(graph, {0, 1}, "cuda:0"));
  EXPECT_EQ(text, to_text(subgraph(graph, {2, 3}, "cuda:0")));
  EXPECT_EQ(read_graph(text).weights.size(), 1);
  EXPECT_EQ(lower(graph, {0, 1}).workload, lower(graph, {2, 3}).workload);
}

TEST_F(Graphs, PointwiseOperatorsBroadcastAndKeepLayouts) {
  const int t = unary("neg", input({2, 3}, {1, 2, 3, 4, 5, 6}));
  const int y = op("add.Tensor",
                   {of("self", view(t, {2, 2}, {1, 3}, 1)),
                    of("other", input({2, 1}, {1, 2}, "int64")), whole("alpha", 10)},
                   {2, 2});
  graph.values[y].strides = {1, 2};
  EXPECT_THAT(run(y), near({8, 5, 17, 14}));
  EXPECT_EQ(groups({y}).size(), 1);
}

TEST_F(Graphs, SixteenBitFloatsRoundAfterEachOperator) {
  int y = input({2}, {1, 2048}, "float16");
  for (int i = 0; i < 2; ++i)
    y = op("add.Tensor", {of("self", y), whole("other", 1)}, {2}, "float16");
  EXPECT_THAT(run(y), near({3, 2048}));
}

TEST_F(Graphs, ANumberInASumIsRoundedToSixteenBitsOnlyOnTheCpu) {
  const auto difference_on = [](const char* device) {
    Program program;
    const int x = program.input({1}, {0.7}, "bfloat16");
    const int y = program.op("sub.Tensor", {of("self", x), number("other", 0.7)}, {1}, "bfloat16");
    for (Value& value : program.graph.values) value.device = device;
    return program.run(y);
  };
  EXPECT_THAT(difference_on("cpu"), near({0}));
  EXPECT_THAT(difference_on("cuda:0"), near({0.69921875 - 0.7}));
}

TEST_F(Graphs, ACheckRunsAtEveryCallAndItsStandInReadsTheSameValues) {
  const int y = unary("relu", input({1}));
  const int w = weight({1});
  graph.nodes.push_back({"check", "aten::_assert_async", {of("self", w)}});
  graph.results = graph.outputs = {y};
  graph = simplify(graph);
  EXPECT_EQ(groups({y}), (Groups{{0}, {1}}));
  const Graph harmless = without_checks(graph);
  EXPECT_NE(harmless.nodes[1].op, graph.nodes[1].op);
  EXPECT_EQ(harmless.nodes[1].inputs(), std::vector{w});
  EXPECT_EQ(constant_nodes(harmless), constant_nodes(graph));
}

TEST(GraphRules, GiveWhatPyTorchDoes) {
  struct Case {
    std::string op;
    std::vector<Argument> arguments;  // Beside "self", which is value 0.
    Shape shape;
    Numbers expected;
    const char* type = "float32";
    const char* from = "float32";
    Numbers given = {-3, -1, 0, 1, 2, 7};
  };
  const Argument last = list("dim", {-1});
  const char* f = "float32";
  const std::vector<Case> cases{
      {"relu", {}, {2, 3}, {NAN, 0, 0, 1, 2, 3}, f, f, {NAN, -kInf, 0, 1, 2, 3}},
      {"sign", {}, {2, 3}, {0, -1, 0, 1, 1, 1}, f, f, {NAN, -kInf, 0, 1, 2, 3}},
      {"gelu", {word("approximate", "none")}, {2, 3}, {-.00405, -.158655, 0, .841345, 1.9545, 7}},
      {"pow.Tensor_Scalar", {whole("exponent", 3)}, {2, 3}, {-27, -1, 0, 1, 8, 343}},
      {"clamp", {number("max", 1.5)}, {2, 3}, {-3, -1, 0, 1, 1.5, 1.5}},
      {"rsub.Scalar", {whole("other", 1), whole("alpha", 2)}, {2, 3}, {7, 3, 1, -1, -3, -13}},
      {"div.Tensor", {whole("other", 2)}, {2, 3}, {-1.5, -.5, 0, .5, 1, 3.5}, f, "int64"},
      {"div.Tensor_mode",
       {whole("other", 2), word("rounding_mode", "trunc")},
       {2, 3},
       {-1, 0, 0, 0, 1, 3},
       "int8",
       "int8"},
      {"floor_divide", {whole("other", 2)}, {2, 3}, {-2, -1, 0, 0, 1, 3}, "int32", "int32"},
      {"gt.Scalar", {number("other", 0.5)}, {2, 3}, {0, 0, 0, 1, 1, 1}, "bool", "int64"},
      {"eq.Scalar", {number("other", 7.001)}, {2, 3}, {0, 0, 0, 0, 0, 1}, "bool", "float16"},
      {"add.Tensor", {of("other", 0)}, {2, 3}, {1, 1, 0, 1, 1, 1}, "bool", "bool"},
      {"_to_copy", {}, {2, 3}, {253, 255, 0, 1, 2, 7}, "uint8"},
      {"masked_fill.Scalar",
       {of("mask", 0), number("value", -kInf)},
       {2, 3},
       {-kInf, -kInf, 0, -kInf, -kInf, -kInf}},
      {"full_like", {number("fill_value", NAN)}, {}, {NAN}},
      {"arange.start_step", {whole("start", 5), whole("step", -2)}, {3}, {5, 3, 1}, "int64"},
      {"triu", {whole("diagonal", 1)}, {2, 3}, {0, -1, 0, 0, 0, 7}},
      {"sum", {}, {}, {5}, "int64", "bool"},
      {"mean.dim", {list("dim", {0}), whole("keepdim", 1)}, {1, 3}, {-1, .5, 3.5}},
      {"amax", {last}, {2}, {0, 7}},
      {"all.dim", {whole("dim", 1)}, {2}, {0, 1}, "bool"},
      {"var.correction", {list("dim", {0})}, {3}, {8, 4.5, 24.5}},
      {"softmax.int",
       {whole("dim", 0)},
       {2, 3},
       {.017986, .047426, .000911, .982014, .952574, .999089}},
      {"log_softmax.int",
       {whole("dim", 0)},
       {2, 3},
       {-4.01815, -3.048587, -7.000911, -.01815, -.048587, -.000911}},
      {"layer_norm",
       {of("input", 0), list("normalized_shape", {3}), number("eps", 0)},
       {2, 3},
       {-1.336306, .267261, 1.069045, -.889001, -.508001, 1.397001}},
      {"group_norm",
       {of("input", 0), whole("num_groups", 1), number("eps", 0)},
       {2, 3},
       {-1.336306, .267261, 1.069045, -.889001, -.508001, 1.397001}},
      {"cat",
       {list("tensors", {0, 0}, Kind::Tensor), whole("dim", -1)},
       {2, 6},
       {-3, -1, 0, -3, -1, 0, 1, 2, 7, 1, 2, 7}},
      {"stack",
       {list("tensors", {0, 0}, Kind::Tensor), whole("dim", 2)},
       {2, 3, 2},
       {-3, -3, -1, -1, 0, 0, 1, 1, 2, 2, 7, 7}},
      {"constant_pad_nd", {list("pad", {1, -1}), whole("value", 9)}, {2, 3}, {9, -3, -1, 9, 1, 2}},
      {"view_copy", {}, {3, 1, 2}, {-3, -1, 0, 1, 2, 7}},
      {"max_pool1d", {list("kernel_size", {2}), list("padding", {1})}, {2, 2}, {-3, 0, 1, 7}},
      {"avg_pool1d", {list("kernel_size", {2}), list("padding", {1})}, {2, 2}, {-3, -.5, 1, 4.5}},
      {"adaptive_avg_pool1d", {}, {2, 1}, {-4. / 3, 10. / 3}},
  };
  for (Case each : cases) {
    SCOPED_TRACE(each.op);
    Program program;
    each.arguments.push_back(of("self", program.input({2, 3}, each.given, each.from)));
    EXPECT_THAT(program.run(program.op(each.op, each.arguments, each.shape, each.type)),
                near(each.expected));
  }
}

TEST_F(Graphs, ScattersReplacePartOfATensor) {
  const int x = op("slice_scatter",
                   {of("self", input({5}, {1, 2, 3, 4, 5})), of("src", input({2}, {8, 9})),
                    whole("dim", 0), whole("start", -4), whole("end", INT64_MAX), whole("step", 2)},
                   {5});
  EXPECT_THAT(
      run(op("select_scatter",
             {of("self", x), of("src", input({}, {7})), whole("dim", 0), whole("index", -1)}, {5})),
      near({1, 8, 3, 9, 7}));
}

TEST_F(Graphs, AnEmbeddingSaysWhichIndicesToMakeUp) {
  const int table = weight({3, 2}, {1, 2, 3, 4, 5, 6});
  EXPECT_THAT(
      run(op("embedding", {of("weight", table), of("indices", input({1, 2}, {2, 0}, "int64"))},
             {1, 2, 2})),
      near({5, 6, 1, 2}));
  EXPECT_EQ(lower(graph, {0}).workload.values.at("X1"), "0:3");
}

TEST_F(Graphs, AGroupedConvolutionPadsAndPacksItsWeight) {
  const int filters = weight({4, 1, 2}, {1, 0, 0, 1, 1, 1, 1, -1});
  EXPECT_THAT(run(convolve(input({1, 2, 2}, {1, 2, 3, 4}), filters, {1, 4, 3}, 1, 2)),
              near({0, 1, 2, 1, 2, 0, 3, 7, 4, -3, -1, 4}));
  EXPECT_EQ(lower(graph, {0}).inputs[1].packed_strides[0], 1);
}

TEST_F(Graphs, ProductsBroadcastAndTakeVectors) {
  const int x = op("linear",
                   {of("input", input({2, 1, 2}, {1, 2, 3, 4})),
                    of("weight", weight({2, 2}, {1, 1, 0, 2})), of("bias", weight({2}, {1, 0}))},
                   {2, 1, 2});
  EXPECT_THAT(run(op("matmul", {of("self", x), of("other", input({2}, {10, 1}))}, {2, 1})),
              near({44, 88}));
}

TEST_F(Graphs, AFullyMaskedRowOfAttentionIsZero) {
  const int x = input({1, 3, 1}, {0, 1, 2});
  const int mask = input({3, 3}, {1, 1, 1, 0, 0, 0, 1, 1, 0}, "bool");
  const int y = op(
      "scaled_dot_product_attention",
      {of("query", x), of("key", x), of("value", x), number("dropout_p", 0), of("attn_mask", mask)},
      {1, 3, 1});
  EXPECT_THAT(run(y), near({1, 0, .880797}));
  graph.nodes[0].arguments.back() = whole("is_causal", 1);
  EXPECT_THAT(run(y), near({0, .731059, 1.850937}));
}

TEST_F(Graphs, AChainOnASplitViewOfAProductIsItsEpilogue) {
  const int sum =
      op("addmm",
         {of("self", weight({2}, {0, 1})), of("mat1", input({4, 2}, {1, 0, 0, 1, 1, 1, 0, 0})),
          of("mat2", weight({2, 2}, {1, 2, 3, 4})), whole("beta", 1), whole("alpha", 1)},
         {4, 2});
  const int x = view(sum, {2, 2, 2}, {4, 2, 1});
  const int y = binary("sub", binary("mul", x, x), unary("abs", x));
  EXPECT_THAT(run(y), near({0, 6, 6, 20, 12, 42, 0, 0}));
  ASSERT_EQ(groups({y}), (Groups{{0, 1, 2, 3}}));
  const Fusion fusion(analyse(lower(graph, {0, 1, 2, 3}).workload).kernel,
                      [](const Pipeline&, const Stage&, const ExprPtr&) { return false; });
  ASSERT_EQ(fusion.stage_count(), 2);
  EXPECT_TRUE(fusion.info(1).allows(Placement::Epilogue));
}

TEST_F(Graphs, WhatMightDifferFromPyTorchIsNotLowered) {
  const int ints = input({2}, {}, "int64");
  op("floor_divide", {of("self", ints), of("other", ints)}, {2}, "int64");
  EXPECT_FALSE(lowers_last());
  op("lt.Scalar", {of("self", input({2}, {}, "uint8")), whole("other", 300)}, {2}, "bool");
  EXPECT_FALSE(lowers_last());
  unary("abs", input({2}, {}, "complex64"));
  EXPECT_FALSE(lowers_last());
  unary("relu", input({0, 2}));
  EXPECT_FALSE(lowers_last());
  op("mm", {of("self", input({2, 3})), of("mat2", input({2, 3}))}, {2, 3});
  EXPECT_FALSE(lowers_last());
  op("max.dim", {of("self", input({2, 3})), whole("dim", 1)}, {2});
  graph.nodes.back().outputs.push_back(kNoValue);
  EXPECT_TRUE(lowers_last());
  graph.nodes.back().outputs.back() = ints;
  EXPECT_FALSE(lowers_last());
  EXPECT_THAT([&] { lower(graph, {0}); }, testing::ThrowsMessage<InputError>(HasSubstr("'m/1'")));
}

TEST_F(Graphs, ARefusalGivesItsFirstReason) {
  const int x = input({2, 3});
  unary("relu", x);
  unary("cumsum", x);
  op("softmax.int", {of("self", x), whole("dim", 2)}, {2, 3});
  op("constant_pad_nd", {list("pad", {1})}, {2, 4});
  EXPECT_EQ(refusal_of(graph, 0), "");
  EXPECT_EQ(refusal_of(graph, 1), "there is no rule for it");
  EXPECT_EQ(refusal_of(graph, 2), "an axis is out of range");
  EXPECT_EQ(refusal_of(graph, 3), "a tensor is missing");
  EXPECT_THAT([&] { lower(graph, {0, 2}); },
              testing::ThrowsMessage<InputError>(HasSubstr("an axis is out of range")));
}

// A rule goes on with stand-ins after a refusal, and must not index or divide by them.
TEST(GraphRules, GiveAValidKernelOrARefusalForAnyArguments) {
  const std::vector<Shape> shapes{{}, {0}, {2}, {2, 2}, {1, 2, 2}, {2, 2, 2, 2}};
  const Shape numbers{1, 1, 1, 0, 2, -1, INT64_MIN};
  Random random(1);
  int lowered = 0;
  for (const auto& [name, rule] : all_rules()) {
    for (int round = 0; round < 40; ++round) {
      Program program;
      const Shape shape = random.pick(shapes);
      std::vector<Argument> arguments{list("tensors", {0, 1}, Kind::Tensor)};
      for (const char* each :
           {"self", "other", "input", "weight", "src", "mat2", "query", "key", "value"})
        arguments.push_back(
            of(each, program.input(random.chance(0.8) ? shape : random.pick(shapes))));
      for (const char* each :
           {"dim", "dims", "index", "step", "pad", "stride", "padding", "dilation", "groups",
            "num_groups", "kernel_size", "normalized_shape"})
        arguments.push_back(whole(each, random.pick(numbers)));
      program.graph.results = {program.op(name.substr(name.find("::") + 2), arguments, shape)};
      if (!program.lowers_last()) continue;
      EXPECT_NO_THROW(analyse(lower(program.graph, {0}).workload)) << to_text(program.graph);
      ++lowered;
    }
  }
  EXPECT_GT(lowered, 1000);
}

TEST(GraphTerms, AreWrittenWithTheBracketsThatKeepTheirShape) {
  const Term x(Op::Index, ScalarType::Int32, "x");
  EXPECT_EQ(to_text(x - 1 - (x - 2) * -(x + 3), {}), "x - 1 - (x - 2) * -(x + 3)");
  EXPECT_EQ(to_text(x / (x * 2.0) + (x + 1e-5), {}), "x / (x * 2.0) + (x + 1e-05)");
  EXPECT_EQ(to_text(select(equal(x < 0, x > 1) || !x, min(x + 1, 2), 0), {}),
            "(x < 0) == (1 < x) || !x ? min(x + 1, 2) : 0");
  EXPECT_EQ(to_text(extent(4) * extent(5) + 4, {{4, "N"}}), "N * 5 + 4");
}

TEST_F(Graphs, ChainsThatMeetAreOneGroupUnlessTheUserPartsThem) {
  const int a = input({4});
  const int b = input({4});
  const int c = unary("exp", a);
  const int d = unary("tanh", b);
  const std::vector results{binary("add", c, d), binary("sub", binary("div", d, a), b)};
  EXPECT_EQ(groups(results), (Groups{{0, 1, 2, 3, 4}}));
  joining[1] = Joining::Ends;
  EXPECT_EQ(groups(results), (Groups{{1}, {0, 2, 3, 4}}));
}

TEST_F(Graphs, AGroupNeverSurroundsANodeOrReadsAMergedViewOfItself) {
  const int a = unary("exp", input({2, 2}));
  const int b = binary("add", a, unary("cumsum", a));
  EXPECT_EQ(groups({unary("neg", view(b, {4}, {1}))}, Greed::All), (Groups{{0}, {1}, {2}, {3}}));
}

TEST_F(Graphs, AContractionLeadsItsGroup) {
  const Shape shape{1, 2, 4};
  const int x = unary("relu", input(shape));
  const int a = unary("relu", convolve(x, weight({2, 2, 3}), shape, 1));
  const int b = convolve(a, weight({2, 2, 3}), shape, 1);
  const int y = unary("relu", binary("add", b, convolve(x, weight({2, 2, 1}), shape, 0)));
  EXPECT_EQ(groups({y}), (Groups{{0}, {1, 2}, {3}, {4, 5, 6}}));
  EXPECT_EQ(groups({y}, Greed::All).size(), 1);
}

TEST_F(Graphs, ALongChainIsCutToFitTheLanguage) {
  int x = input({2}, {1, -1});
  for (int i = 0; i < 600; ++i) x = binary("mul", x, x);
  for (const std::vector<int>& group : groups({x}, Greed::All))
    EXPECT_NO_THROW(analyse(lower(graph, group).workload));
}

}  // namespace
}  // namespace tuneyard::graph
