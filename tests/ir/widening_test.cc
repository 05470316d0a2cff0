// Narrow weights are widened inside the kernels that read them.
#include "tests/ir/graph_fixture.h"

namespace tuneyard::graph::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Widenings : public Graphs {
 protected:
  int bytes(const Shape& shape, const Numbers& values, const char* type = "int8") {
    const int id = input(shape, values, type);
    graph.inputs.pop_back();
    graph.values[id].kind = Value::Kind::Weight;
    return graph.weights.emplace_back(id);
  }

  int widened(int value) { return unary("_to_copy", value); }

  /// Two rows of two groups: 1 2 30 40, and -500 -600 7000 8000.
  int grouped() {
    const int levels = view(bytes({2, 4}, {1, 2, 3, 4, -5, -6, 7, 8}), {2, 2, 2}, {4, 2, 1});
    return binary("mul", widened(levels), weight({2, 2, 1}, {1, 10, 100, 1000}));
  }

  int linear(int x, int matrix) {
    return op("linear", {of("input", x), of("weight", matrix), {Kind::None, "bias"}},
              {graph.values[x].shape[0], graph.values[matrix].shape[0]});
  }

  std::string text_of(const std::vector<int>& nodes) const {
    return lower(graph, nodes).workload.source.text;
  }
};

TEST_F(Widenings, AreNotFoldedAndHaveNoTensorInTheirProductsKernel) {
  const int sum = linear(input({1, 4}, {1, 1, 1, 2}), view(grouped(), {2, 4}, {4, 1}));
  const int result = unary("relu", sum);
  EXPECT_EQ(groups({result}), (Groups{{0, 1, 2, 3}}));
  EXPECT_THAT(text_of({0, 1, 2, 3}), HasSubstr("X0(i0,r0,r1)"));
  EXPECT_THAT(text_of({0, 1, 2, 3}), Not(HasSubstr("T3")));
  EXPECT_THAT(run(result), near({113, 21900}));
}

TEST_F(Widenings, CanBeReadThroughAViewThatCutsAcrossTheirGroups) {
  const int result = linear(input({1, 3}, {1, 1, 2}), view(grouped(), {2, 3}, {3, 1}, 1));
  EXPECT_EQ(groups({result}).size(), 1);
  EXPECT_THAT(run(result), near({112, 12900}));
}

TEST_F(Widenings, OfATableTouchOnlyTheRowsThatAreLookedUp) {
  const int table = view(grouped(), {2, 4}, {4, 1});
  const int result =
      op("embedding", {of("weight", table), of("indices", input({2}, {1, 0}, "int64"))}, {2, 4});
  EXPECT_EQ(groups({result}), (Groups{{0, 1, 2}}));
  EXPECT_THAT(run(result), near({-500, -600, 7000, 8000, 1, 2, 30, 40}));
}

TEST_F(Widenings, UnpackNibbles) {
  const int packed = bytes({1, 2}, {0x21, 0xf3}, "uint8");
  const int low = op("__and__.Scalar", {of("self", packed), whole("other", 15)}, {1, 2}, "uint8");
  const int high =
      op("__rshift__.Scalar", {of("self", packed), whole("other", 4)}, {1, 2}, "uint8");
  const int both = op("stack", {list("tensors", {low, high}, Kind::Tensor), whole("dim", 2)},
                      {1, 2, 2}, "uint8");
  const int result = linear(input({1, 4}, {1, 10, 100, 1000}), widened(view(both, {1, 4}, {4, 1})));
  EXPECT_EQ(groups({result}).size(), 1);
  EXPECT_THAT(run(result), near({15321}));
}

TEST_F(Widenings, ThatTwoProductsShareAreInBothKernels) {
  const int matrix = view(grouped(), {2, 4}, {4, 1});
  const int first = linear(input({1, 4}, {1, 0, 0, 0}), matrix);
  const int result = binary("mul", first, linear(input({1, 4}, {0, 1, 0, 0}), matrix));
  graph.results = graph.outputs = {result};
  graph = simplify(graph);
  EXPECT_EQ(to_text(simplify(graph)), to_text(graph));
  EXPECT_EQ(groups({result}), (Groups{{0, 1, 2}, {3, 4, 5, 6}}));
  EXPECT_THAT(run(result), near({2, 300000}));
}

TEST_F(Widenings, StayApartFromAReaderThatMustBeAlone) {
  const int result = linear(input({1, 2}), widened(bytes({2, 2}, {})));
  joining = {Joining::Free, Joining::Alone};
  EXPECT_EQ(groups({result}), (Groups{{0}, {1}}));
}

TEST_F(Widenings, DoNotIncludeArithmeticOnWeightsThatAreWideAlready) {
  const int result = linear(input({1, 2}), binary("mul", weight({2, 2}), weight({2, 1})));
  EXPECT_EQ(groups({result}), (Groups{{1}}));
}

}  // namespace
}  // namespace tuneyard::graph::test
