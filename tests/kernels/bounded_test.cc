// One compiled kernel serves all the sizes within its def's bounds.
#include "ir/bounded.h"

#include <gmock/gmock.h>

#include "ir/interpreter.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"
#include "tools/conformance/workloads.h"

namespace tuneyard::test {
namespace {

using testing::HasSubstr;

// An axis that varies has a body for each leftover, so the C compiler takes seconds over each
// point.
TEST(RandomBounds, LeaveProgramsContractionsAndSweepsRight) {
  const std::vector<HardwareClass> classes = runnable_classes();
  const int64_t count = setting("TUNEYARD_TEST_PROGRAMS", 4);
  const int64_t first = setting("TUNEYARD_TEST_SEED", 8);
  const auto points = static_cast<int>(setting("TUNEYARD_TEST_POINTS", 1));
  constexpr std::array kMakers{conformance::random_program, conformance::random_contraction,
                               conformance::random_program, conformance::random_sweep};
  int bounded = 0;
  for (int64_t seed = first; seed < first + count; ++seed) {
    const auto made = conformance::with_random_bounds(kMakers.at(seed % 4)(seed), seed);
    if (!made) continue;
    ++bounded;
    EXPECT_TRUE(matches_interpreter(*made, classes[seed / 4 % classes.size()], points, seed));
  }
  EXPECT_GE(2 * bounded, count);
}

/// Small whole numbers, whose sums are exact in any order.
Tensor whole_numbers(const TensorInfo& info) {
  Numbers values(product(info.shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = real((i * 7 + i / 5) % 4);
  return tensor(info.type, info.shape, values);
}

/// Compiles `body` for N=`typical`, and holds it to the def without bounds at each N up to `most`.
void expect_every_size_served(const std::string& head, const std::string& body, int64_t least,
                              int64_t typical, int64_t most) {
  const std::string bounded = fmt::format("{} where N in {}:{} {}", head, least, most + 1, body);
  const auto executor = compile_default(analyse(workload(bounded, {{"N", typical}})).kernel);
  for (int64_t size = least; size <= most; ++size) {
    const Kernel plain = analyse(workload(head + body, {{"N", size}})).kernel;
    std::vector<Tensor> inputs;
    inputs.reserve(plain.input_count);
    for (int id = 0; id < plain.input_count; ++id)
      inputs.push_back(whole_numbers(plain.tensors[id]));
    const Tensor result = executor->run(inputs)[0];
    const Tensor expected = Interpreter(plain, inputs).outputs()[0];
    ASSERT_EQ(result.shape, expected.shape) << body << " with N=" << size;
    ASSERT_EQ(values_of(result), values_of(expected)) << body << " with N=" << size;
  }
}

TEST(Bounds, HoldForEverySizeOfAProductWhicheverAxisVaries) {
  expect_every_size_served("def f(float(N,40) A, float(48,40) B) -> (C)",
                           "{ C(m,n) +=! A(m,k) * B(n,k) }", 1, 32, 60);
  // The widest N is one of the fixed extents, and each row's stride varies.
  expect_every_size_served("def f(float(40,N) A, float(N,N) B) -> (C)",
                           "{ C(m,n) +=! A(m,k) * B(k,n) }", 1, 1, 40);
}

TEST(Bounds, LetASizeBeANumberAndGiveOtherExtents) {
  const std::string head = "def f(float(3,N) A, float(3) W) -> (O)";
  expect_every_size_served(head, "{ O(c,i) +=! A(c,2*i+k) * W(k) * N }", 3, 20, 45);
  expect_every_size_served(head, "{ O(c,i) = i < N ? A(c,N-1-i) : W(c) where i in 0:N+2 }", 1, 9,
                           20);
  expect_every_size_served(head, "{ O(c,i) = A(c,i)  O(c,i) = W(c) where i in 0:N-1 }", 2, 9, 20);
  // Only the least sizes make this subscript need its guard.
  expect_every_size_served(head, "{ O(c) = 5 < N ? A(c,5) : W(c) }", 1, 9, 12);
}

TEST(Bounds, OfOneValueLeaveTheStatedStridesAsTheyAre) {
  Workload gapped =
      workload("def f(float(N,M) A) -> (O) where N in 1:9, M in 2:3 { O(i) +=! A(i,j) }",
               {{"N", 5}, {"M", 2}});
  gapped.strides["A"] = {7, 1};
  EXPECT_TRUE(matches_interpreter(gapped, runnable_classes().front(), 0));
}

TEST(Bounds, CheckASubscriptAgainstTheSizeOfTheCall) {
  const std::string source =
      "def f(float(N) Table, int32(1) Ids) -> (O) where N in 1:100 { O(i) = Table(Ids(i)) }";
  const auto executor = compile_default(analyse(workload(source, {{"N", 50}})).kernel);
  const Tensor table = tensor(ScalarType::Float32, {3}, {4, 5, 6});
  const auto at = [&](double id) {
    return executor->run({table, tensor(ScalarType::Int32, {1}, {id})});
  };
  EXPECT_EQ(values_of(at(2)[0]), Numbers{6});
  EXPECT_THAT(refusal([&] { at(3); }), HasSubstr("outside 'Table', which is float32(3)"));
}

TEST(Bounds, RefuseOtherSizesAndWhatNoOneKernelCanDo) {
  const auto def = [](const std::string& bounds, const std::string& clause = "") {
    return fmt::format("def f(float(N) A) -> (O) where {} {{ O +=! A(i) {} }}", bounds, clause);
  };
  const auto refusal_of = [](const std::string& source, int64_t size = 4) {
    return refusal([&] { analyse(workload(source, {{"N", size}})); });
  };
  EXPECT_THAT(refusal_of(def("N in 2:9"), 9), HasSubstr("N is 9, but its bounds are 2:9"));
  EXPECT_THAT(refusal_of(def("M in 2:9")), HasSubstr("'M' is not a size of an input"));
  EXPECT_THAT(refusal_of(def("N in 9:9")), HasSubstr("the range of 'N' is empty"));
  EXPECT_THAT(refusal_of(def("N in 0:9")), HasSubstr("a whole number from 1"));
  EXPECT_THAT(refusal_of(def("N in 2:9, N in 2:9")), HasSubstr("already has bounds"));
  EXPECT_THAT(refusal_of(def("N in 2:9", "where i in N-2:N")), HasSubstr("start depends on"));

  const auto executor = compile_default(analyse(workload(def("N in 2:9"), {{"N", 4}})).kernel);
  for (const int64_t size : {1, 9}) {
    EXPECT_THAT(
        refusal([&] { executor->run({tensor(ScalarType::Float32, {size}, Numbers(size))}); }),
        HasSubstr("must be from 2 to 8"));
  }
}

TEST(Bounds, ArePartOfTheCacheKey) {
  const auto structure = [](const std::string& bounds) {
    const std::string source = "def f(float(N,M) A) -> (O) " + bounds + " { O(i) +=! A(i,j) }";
    return analyse(workload(source, {{"N", 4}, {"M", 4}})).structure;
  };
  EXPECT_EQ(structure("where N in 1:9, M in 2:5"), structure("where M in 2:5, N in 1:9"));
  EXPECT_NE(structure("where N in 1:9"), structure("where N in 1:10"));
  EXPECT_NE(structure("where N in 1:9"), structure("where M in 1:9"));
  EXPECT_NE(structure("where N in 1:9"), structure(""));
}

}  // namespace
}  // namespace tuneyard::test
