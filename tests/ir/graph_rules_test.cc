// The kernels that operators are lowered to.
#include "ir/graph/rules.h"
#include "kernels/fusion.h"
#include "support/random.h"
#include "support/text.h"
#include "tests/ir/graph_fixture.h"

namespace tuneyard::graph::test {
namespace {

using testing::HasSubstr;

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
  EXPECT_EQ(lower(graph, {0}).inputs[1].packing.strides[0], 1);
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

TEST_F(Graphs, HeadsOfAGroupShareTheirKeysAndValues) {
  const int queries = input({4, 1, 1}, {0, 0, 0, 100});
  const int shared = input({2, 2, 1}, {1, 3, 5, 7});
  const int y = op("scaled_dot_product_attention",
                   {of("query", queries), of("key", shared), of("value", shared),
                    number("dropout_p", 0), whole("enable_gqa", 1)},
                   {4, 1, 1});
  EXPECT_THAT(run(y), near({2, 2, 6, 7}));
}

TEST_F(Graphs, AProductMayUseTf32OnlyOnAGpuAndWherePyTorchMay) {
  const int x = input({2, 2}, {1, 2, 3, 4});
  const int y = op("mm", {of("self", x), of("mat2", x)}, {2, 2});
  graph.results = {y};
  const auto uses_it = [&](const std::string& device, const std::string& precision) {
    graph.values[y].device = device;
    const auto allowed = with_precision(std::make_shared<const Graph>(graph), precision);
    return lower(*allowed, {0}).workload.source.text.find("tf32(") != std::string::npos;
  };
  EXPECT_TRUE(uses_it("cuda:0", "cudnn_tf32=0 matmul=high"));
  EXPECT_FALSE(uses_it("cuda:0", ""));
  EXPECT_FALSE(uses_it("cpu", "matmul=high"));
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

}  // namespace
}  // namespace tuneyard::graph::test
