// Every legal point of a space computes what the interpreter does.
#include "support/text.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"
#include "tools/conformance/workloads.h"

namespace tuneyard::test {
namespace {

class RandomPrograms : public testing::TestWithParam<int> {};

// TUNEYARD_TEST_SEED and TUNEYARD_TEST_PROGRAMS move and lengthen the run.
TEST_P(RandomPrograms, MatchTheInterpreterUnderRandomOptions) {
  const std::vector<HardwareClass> classes = runnable_classes();
  const int64_t count = setting("TUNEYARD_TEST_PROGRAMS", 25);
  const int64_t first = setting("TUNEYARD_TEST_SEED", 0) + GetParam() * count;
  for (int64_t seed = first; seed < first + count; ++seed) {
    EXPECT_TRUE(matches_interpreter(conformance::random_program(seed),
                                    classes[seed % classes.size()], 3, seed))
        << "seed " << seed;
  }
}

TEST_P(RandomPrograms, ThatHaveDependentReductionsMatchItToo) {
  const std::vector<HardwareClass> classes = runnable_classes();
  const int64_t count = setting("TUNEYARD_TEST_PROGRAMS", 4);
  const int64_t first = setting("TUNEYARD_TEST_SEED", 0) + GetParam() * count;
  for (int64_t seed = first; seed < first + count; ++seed) {
    EXPECT_TRUE(matches_interpreter(conformance::random_sweep(seed), classes[seed % classes.size()],
                                    3, seed));
  }
}

INSTANTIATE_TEST_SUITE_P(Shard, RandomPrograms, testing::Range(0, 6));

std::vector<std::string> entries_for_cpus() {
  std::vector<std::string> entries = conformance::suite_entries();
  std::erase_if(entries, [](const std::string& entry) { return entry.ends_with("float16"); });
  return entries;
}

class SuiteKernels : public testing::TestWithParam<std::string> {};

TEST_P(SuiteKernels, MatchTheInterpreterOnAwkwardSizes) {
  const Workload kernel = conformance::small_workload(suite_source(), GetParam(), true);
  uint64_t seed = setting("TUNEYARD_TEST_SEED", 0);
  for (const HardwareClass& hardware : runnable_classes()) {
    EXPECT_TRUE(matches_interpreter(kernel, hardware,
                                    static_cast<int>(setting("TUNEYARD_TEST_POINTS", 4)), ++seed));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, SuiteKernels, testing::ValuesIn(entries_for_cpus()),
                         [](const auto& test) { return test.param; });

TEST(Checking, AcceptsEveryScheduleWhereRoundingOrTheSignOfZeroDecides) {
  for (const char* body :
       {"S +=! exp(A(i,k))  T +=! exp(A(i,k)) / S  O(i,k) = T > 1.0 ? 0.0 : A(i,k)",
        "M(i) max=! A(i,k) * (A(i,k) > 5)  O(i) = copysign(1.0, M(i)) + 1 / M(i)"}) {
    const std::string source = fmt::format("def f(float(N,N) A) -> (O) {{ {} }}", body);
    EXPECT_TRUE(matches_interpreter(workload(source, {{"N", 70}}), runnable_classes().front(), 6));
  }
}

class EdgeSizes : public testing::TestWithParam<int> {};

TEST_P(EdgeSizes, AroundEachVectorWidthAreRight) {
  const int size = GetParam();
  EXPECT_TRUE(matches_interpreter(workload(kMatmul, {{"M", size}, {"K", size}, {"N", size}}),
                                  runnable_classes().front(), 5, size));
}

INSTANTIATE_TEST_SUITE_P(Each, EdgeSizes,
                         testing::Values(1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 63, 65));

}  // namespace
}  // namespace tuneyard::test
