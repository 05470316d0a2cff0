// Every legal point of a space computes what the interpreter does.
#include "support/text.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"
#include "tests/helpers/random_program.h"

namespace tuneyard::test {
namespace {

int64_t setting(const char* name, int64_t usual) {
  return parse_integer(environment(name).value_or("")).value_or(usual);
}

class RandomPrograms : public testing::TestWithParam<int> {};

// TUNEYARD_TEST_SEED and TUNEYARD_TEST_PROGRAMS move and lengthen the run.
TEST_P(RandomPrograms, MatchTheInterpreterUnderRandomOptions) {
  const std::vector<HardwareClass> classes = runnable_classes();
  const int64_t count = setting("TUNEYARD_TEST_PROGRAMS", 25);
  const int64_t first = setting("TUNEYARD_TEST_SEED", 0) + GetParam() * count;
  for (int64_t seed = first; seed < first + count; ++seed) {
    EXPECT_TRUE(matches_interpreter(random_program(seed), classes[seed % classes.size()], 3, seed))
        << "seed " << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(Shard, RandomPrograms, testing::Range(0, 6));

const std::map<std::string, Sizes> kAwkwardSizes{
    {"matmul", {{"M", 37}, {"K", 67}, {"N", 65}}},
    {"matmul_transposed", {{"M", 17}, {"K", 47}, {"N", 33}}},
    {"batch_matmul", {{"B", 5}, {"M", 13}, {"K", 19}, {"N", 15}}},
    {"tensordot", {{"N", 3}, {"P", 5}, {"Q", 4}, {"R", 7}, {"H", 3}, {"W", 11}}},
    {"grouped_conv",
     {{"N", 2}, {"G", 3}, {"C", 3}, {"F", 17}, {"H", 7}, {"W", 19}, {"R", 3}, {"S", 2}}},
    {"padded_conv_relu", {{"N", 1}, {"C", 5}, {"F", 9}, {"H", 7}, {"W", 37}}},
    {"max_pool", {{"N", 2}, {"C", 3}, {"H", 9}, {"W", 67}}},
    {"embedding_bag", {{"E", 101}, {"D", 33}, {"B", 7}, {"L", 9}}},
    {"mlp3", {{"B", 19}, {"I", 17}, {"J", 31}, {"K", 9}, {"L", 2}}},
    {"feed_forward", {{"B", 7}, {"D", 17}, {"H", 49}}},
    {"kronecker", {{"M", 3}, {"N", 7}, {"D", 9}}},
    {"moments", {{"N", 11}, {"K", 257}}},
    {"group_norm", {{"N", 2}, {"G", 3}, {"C", 5}, {"H", 3}, {"W", 7}}},
    {"add_rms_norm", {{"T", 13}, {"D", 127}}},
    {"softmax", {{"N", 23}, {"D", 97}}},
    {"attention", {{"H", 2}, {"T", 21}, {"D", 17}}},
};

class SuiteKernels : public testing::TestWithParam<std::pair<const std::string, Sizes>> {};

TEST_P(SuiteKernels, MatchTheInterpreterOnAwkwardSizes) {
  Workload kernel = workload(suite_source(), GetParam().second);
  kernel.entry = GetParam().first;
  uint64_t seed = setting("TUNEYARD_TEST_SEED", 0);
  for (const HardwareClass& hardware : runnable_classes()) {
    EXPECT_TRUE(matches_interpreter(kernel, hardware,
                                    static_cast<int>(setting("TUNEYARD_TEST_POINTS", 4)), ++seed));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, SuiteKernels, testing::ValuesIn(kAwkwardSizes),
                         [](const auto& test) { return test.param.first; });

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
