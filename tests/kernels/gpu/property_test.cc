// Every legal point of a GPU's space computes what the interpreter does, under both emulated
// drivers. TUNEYARD_TEST_SEED, TUNEYARD_TEST_PROGRAMS and TUNEYARD_TEST_POINTS move and lengthen
// the run.
#include <gmock/gmock.h>

#include "tests/helpers/gpus.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"
#include "tools/conformance/arithmetic.h"
#include "tools/conformance/kernel_checker.h"
#include "tools/conformance/workloads.h"

namespace tuneyard::test {
namespace {

using conformance::KernelChecker;

int points(int usual) { return static_cast<int>(setting("TUNEYARD_TEST_POINTS", usual)); }

void expect_match(KernelChecker& checker, const Workload& workload, int random_points,
                  uint64_t seed) {
  const auto failure = checker.check(workload, random_points, seed);
  EXPECT_FALSE(failure) << failure.value_or("");
}

class GpuPrograms : public OnEmulators, public testing::WithParamInterface<int> {
 protected:
  static void check_each(Workload (*make)(uint64_t), const std::string& model,
                         int64_t usual_count) {
    KernelChecker checker(device(model), program());
    const int64_t count = setting("TUNEYARD_TEST_PROGRAMS", usual_count);
    const int64_t first = setting("TUNEYARD_TEST_SEED", 0) + GetParam() * count;
    for (int64_t seed = first; seed < first + count; ++seed)
      expect_match(checker, make(seed), points(3), seed);
  }
};

TEST_P(GpuPrograms, MatchTheInterpreterUnderRandomOptions) {
  check_each(conformance::random_program,
             std::array{"a100", "mi250x", "t4", "rx 6800"}.at(GetParam()), 20);
}

TEST_P(GpuPrograms, ThatAreContractionsMatchItToo) {
  check_each(conformance::random_contraction, GetParam() % 2 == 0 ? "a100" : "mi250x", 10);
}

TEST_P(GpuPrograms, ThatHaveDependentReductionsMatchItToo) {
  check_each(conformance::random_sweep, GetParam() % 2 == 0 ? "a100" : "mi250x", 4);
}

INSTANTIATE_TEST_SUITE_P(Shard, GpuPrograms, testing::Range(0, 4));

class GpuSuite : public OnEmulators, public testing::WithParamInterface<std::string> {};

TEST_P(GpuSuite, MatchesTheInterpreterOnAwkwardAndRoundSizes) {
  uint64_t seed = setting("TUNEYARD_TEST_SEED", 0);
  for (const char* model : {"a100", "mi250x"}) {
    KernelChecker checker(device(model), program());
    for (const bool is_awkward : {true, false})
      expect_match(checker, conformance::small_workload(suite_source(), GetParam(), is_awkward),
                   points(3), ++seed);
  }
}

INSTANTIATE_TEST_SUITE_P(Each, GpuSuite, testing::ValuesIn(conformance::suite_entries()),
                         [](const auto& test) { return test.param; });

class GpuRows : public OnEmulators {};

TEST_F(GpuRows, OfAnOddLengthAreRightInWholeVectorsAndAtBothEnds) {
  KernelChecker checker(device("a100"), program());
  for (const char* body : {"Y(n,d) = X(n,d+1) * S(d)",
                           "T(n) +=! float(X(n,d))  Y(n,d) = X(n,d) / T(n)", "Y max=! X(n,d)"}) {
    const Workload kernel =
        workload(fmt::format("def f(half(N,D) X, float(D) S) -> (Y) {{ {} }}", body),
                 {{"N", 9}, {"D", 301}});
    const auto mapper = make_mapper(analyse(kernel).kernel, device("a100").hardware);
    Options options{{"s1.join", true}};
    for (const std::string stage : {"s0.", "s1."})
      options.merge(
          Options{{stage + "align", true}, {stage + "vector", 4}, {stage + "a1.registers", 4}});
    const std::string source = mapper->generate(mapper->space().adapt(options));
    EXPECT_THAT(source, testing::HasSubstr("(const u32x2*)&b0[")) << body;
    EXPECT_EQ(checker.check_source(kernel, source).detail, "") << body;
  }
}

class GpuSplits : public OnEmulators {};

TEST_F(GpuSplits, OfAnAxisBesideTheDepthOfMatrixUnitsMayEndInAShortPart) {
  const Workload kernel = workload(
      "def f(half(70,16,64) A, half(70,64,16) B) -> (C) { C(m,n) +=! float(A(p,m,q)) * B(p,q,n) }");
  const auto mapper = make_mapper(analyse(kernel).kernel, device("a100").hardware);
  const std::string source = generate_over_naive(*mapper, {{"s0.matrix", true}, {"s0.split", 4}});
  EXPECT_EQ(KernelChecker(device("a100"), program()).check_source(kernel, source).detail, "");
}

class GpuMath : public OnEmulators, public testing::WithParamInterface<std::string> {};

TEST_P(GpuMath, EveryFunctionOperatorAndCastAgrees) {
  const LocalDevice gpu = device(GetParam());
  for (int number = 0; number <= static_cast<int>(ScalarType::Float64); ++number) {
    const auto type = static_cast<ScalarType>(number);
    std::vector<std::string> expressions = conformance::operators_and_casts();
    if (type >= ScalarType::Float32)
      std::ranges::copy(conformance::every_function(), std::back_inserter(expressions));
    EXPECT_THAT(conformance::disagreements(expressions, type, 304, gpu, program()),
                testing::IsEmpty());
  }
}

INSTANTIATE_TEST_SUITE_P(Each, GpuMath, testing::Values("a100", "t4", "mi250x"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace tuneyard::test
