// The property tests are worth something only if wrong code fails them. These take one barrier or
// one guard out of generated code at a time.
#include <gmock/gmock.h>

#include <regex>

#include "tests/helpers/gpus.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"
#include "tools/conformance/kernel_checker.h"

namespace tuneyard::test {
namespace {

using namespace std::string_literals;

constexpr const char* kHalfMatmul =
    "def f(half(M,K) A, half(K,N) B) -> (C) { C(m,n) +=! A(m,k) * B(k,n) }";
constexpr const char* kRowSums = "def f(float(M,K) A) -> (S) { S(m) +=! A(m,k) }";
constexpr const char* kCentre =
    "def f(float(M,K) A) -> (Y) { S(m) max=! A(m,k)  Y(m,k) = A(m,k) - S(m) }";

class GpuMutants : public OnEmulators, public testing::WithParamInterface<std::string> {
 protected:
  /// `options` go over the naive ones. Expects `count` matches of `pattern`, and a failure when any
  /// one of them is replaced.
  static void expect_each_caught(const Workload& kernel, const Options& options,
                                 const std::string& pattern, const std::string& replacement,
                                 int count) {
    const LocalDevice gpu = device(GetParam());
    conformance::KernelChecker checker(gpu, program());
    const auto mapper = make_mapper(analyse(kernel).kernel, gpu.hardware);
    const std::string source = generate_over_naive(*mapper, options);
    ASSERT_EQ(checker.check_source(kernel, source).detail, "");
    const std::regex regex(pattern);
    const std::vector<std::smatch> matches(
        std::sregex_iterator(source.begin(), source.end(), regex), {});
    EXPECT_EQ(matches.size(), count) << source;
    for (const std::smatch& match : matches) {
      const std::string mutant =
          std::string(source).replace(match.position(), match.length(), match.format(replacement));
      EXPECT_THAT(checker.check_source(kernel, mutant).failure,
                  testing::AnyOf(Failure::DeviceError, Failure::WrongResult))
          << mutant;
    }
  }

  static void expect_barriers_needed(const Workload& kernel, const Options& options, int count) {
    expect_each_caught(kernel, options, R"(__syncthreads\(\);)", "", count);
  }
};

const Sizes kRagged{{"M", 21}, {"K", 37}, {"N", 19}};
const Options kStaged{{"s0.a0.threads", 8},
                      {"s0.a1.threads", 16},
                      {"s0.a2.steps", 8},
                      {"s0.stage0", "direct"s},
                      {"s0.stage1", "direct"s}};

TEST_P(GpuMutants, WithoutABarrierAroundStagingFail) {
  expect_barriers_needed(workload(kMatmul, kRagged), kStaged, 2);
  Options doubled = kStaged;
  doubled["s0.double_buffer"] = true;
  expect_barriers_needed(workload(kMatmul, kRagged), doubled, 1);
  doubled["s0.windows"] = 2;
  expect_barriers_needed(workload(kMatmul, kRagged), doubled, 2);
  expect_barriers_needed(workload(kHalfMatmul, kRagged), {{"s0.matrix", true}, {"s0.a0.warps", 2}},
                         2);
}

TEST_P(GpuMutants, WithoutABarrierOrAWaitInADeepPipelineFail) {
  const Workload kernel = workload(kHalfMatmul, {{"M", 32}, {"K", 72}, {"N", 16}});
  const Options deep{{"s0.matrix", true},
                     {"s0.a0.warps", 2},
                     {"s0.async", true},
                     {"s0.stages", 3},
                     {"s0.swizzle", true}};
  const bool is_nvidia = GetParam() == "a100";
  expect_each_caught(kernel, deep, R"( (__syncthreads|await_copies_1|commit_copies)\(\);)", "",
                     is_nvidia ? 4 : 2);
}

TEST_P(GpuMutants, WithoutABarrierInAReductionOrBetweenFusedStagesFail) {
  const Sizes sizes{{"M", 5}, {"K", 300}};
  const Options across{{"s0.a0.threads", 1}, {"s0.a1.threads", 256}};
  expect_barriers_needed(workload(kRowSums, sizes), across, 1);
  Options repeated = across;
  repeated["s0.windows"] = 2;
  expect_barriers_needed(workload(kRowSums, sizes), repeated, 2);
  expect_barriers_needed(workload(kCentre, sizes), {{"s1.join", true}, {"s0.windows", 2}}, 2);
}

TEST_P(GpuMutants, WithoutABoundsGuardFail) {
  const Options plain{{"s0.a0.threads", 8}, {"s0.a1.threads", 16}, {"s0.a2.registers", 2}};
  // The last term of the sum, and the store.
  expect_each_caught(workload(kMatmul, kRagged), plain, R"(if \(r\d+\))", "", 2);
  // The end of a window, and a thread's place in it, along each side.
  expect_each_caught(workload(kMatmul, kRagged), plain, R"(= least\((r\d+), r\d+\))", "= $1", 4);
}

TEST_P(GpuMutants, WithoutZerosAfterTheLastFragmentFail) {
  const Workload kernel = workload(kHalfMatmul, {{"M", 16}, {"K", 24}, {"N", 16}});
  const LocalDevice gpu = device(GetParam());
  const std::string source = generate_over_naive(*make_mapper(analyse(kernel).kernel, gpu.hardware),
                                                 {{"s0.matrix", true}});
  const std::string mutant =
      std::regex_replace(source, std::regex(R"(= r\d+ \? (r\d+) : r\d+;)"), "= $1;");
  conformance::KernelChecker checker(gpu, program());
  EXPECT_EQ(checker.check_source(kernel, source).failure, Failure::None);
  EXPECT_EQ(checker.check_source(kernel, mutant).failure, Failure::WrongResult);
}

INSTANTIATE_TEST_SUITE_P(Each, GpuMutants, testing::Values("a100", "mi250x"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace tuneyard::test
