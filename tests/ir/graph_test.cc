// A graph's text and identity, and the passes that simplify it and group its nodes.
#include "support/text.h"
#include "tests/ir/graph_fixture.h"

namespace tuneyard::graph::test {
namespace {

using testing::HasSubstr;

TEST_F(Graphs, BadTextIsRefusedWithItsCause) {
  groups({unary("relu", view(input({2, 3}), {3}, {1}, 3))});
  const std::string text = to_text(graph);
  const std::vector<std::array<std::string, 3>> faults{
      {R"("format":1)", R"("format":3)", "has format 3"},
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
}  // namespace tuneyard::graph::test
