// Every legal point of the Triton printer computes what our interpreter does, in Triton's
// interpreter and through our own launch. TUNEYARD_TEST_SEED, TUNEYARD_TEST_PROGRAMS and
// TUNEYARD_TEST_POINTS move and lengthen the run. With TUNEYARD_TEST_COMPILES set, Triton's
// compiler takes every point too.
#include <gmock/gmock.h>

#include "kernels/triton/arithmetic.h"
#include "tests/helpers/gpus.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"
#include "tools/conformance/arithmetic.h"
#include "tools/conformance/kernel_checker.h"
#include "tools/conformance/workloads.h"

namespace tuneyard::test {
namespace {

class TritonPrograms : public OnEmulators, public testing::WithParamInterface<std::string> {
 protected:
  void check_each(const std::function<Workload(uint64_t)>& make, int64_t count,
                  Triton mode = Triton::Quick) {
    if (!use_triton(setting("TUNEYARD_TEST_COMPILES", 0) != 0 ? Triton::Compiled : mode)) return;
    conformance::KernelChecker checker(device(GetParam()), program());
    const int64_t first =
        setting("TUNEYARD_TEST_SEED", 0) + (GetParam() == "h100" ? count : 2 * count);
    const auto points = static_cast<int>(setting("TUNEYARD_TEST_POINTS", 1));
    for (int64_t seed = first; seed < first + count; ++seed) {
      const auto failure = checker.check(make(seed), points, seed, "triton");
      EXPECT_FALSE(failure) << failure.value_or("");
    }
  }
};

TEST_P(TritonPrograms, MatchTheInterpreterUnderRandomOptions) {
  check_each(conformance::random_program, setting("TUNEYARD_TEST_PROGRAMS", 6));
}

TEST_P(TritonPrograms, ThatAreContractionsMatchItToo) {
  check_each(conformance::random_contraction, setting("TUNEYARD_TEST_PROGRAMS", 6));
}

TEST_P(TritonPrograms, ThatHaveDependentReductionsMatchItToo) {
  check_each(conformance::random_sweep, setting("TUNEYARD_TEST_PROGRAMS", 6));
}

TEST_P(TritonPrograms, OfTheSuiteMatchItToo) {
  const std::vector<std::string> entries = conformance::suite_entries();
  const auto make = [&](uint64_t seed) {
    return conformance::small_workload(suite_source(), entries[seed % entries.size()],
                                       seed % 3 != 0);
  };
  check_each(make, setting("TUNEYARD_TEST_PROGRAMS", std::ssize(entries) / 2));
}

TEST_P(TritonPrograms, HaveTheLanguagesFunctionsOperatorsAndCasts) {
  if (!use_triton(setting("TUNEYARD_TEST_COMPILES", 0) != 0 ? Triton::Compiled : Triton::Quick))
    return;
  const LocalDevice gpu = device(GetParam());
  const int first = GetParam() == "h100" ? 0 : 1;
  for (int number = first; number <= static_cast<int>(ScalarType::Float64); number += 2) {
    const auto type = static_cast<ScalarType>(number);
    std::vector<std::string> expressions = conformance::operators_and_casts();
    for (const std::string& call : conformance::every_function()) {
      const std::string name = call.substr(0, call.find('('));
      if (type >= ScalarType::Float32 && triton::has_function(name, gpu.gpu->target))
        expressions.push_back(call);
    }
    EXPECT_THAT(conformance::disagreements(expressions, type, 304, gpu, program(), "triton"),
                testing::IsEmpty());
  }
}

INSTANTIATE_TEST_SUITE_P(Each, TritonPrograms, testing::Values("h100", "mi300x"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace tuneyard::test
