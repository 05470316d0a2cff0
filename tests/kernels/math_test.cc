// Generated functions and conversions against the interpreter's.
#include <gmock/gmock.h>

#include <bit>
#include <cmath>

#include "support/error.h"
#include "tests/helpers/kernels.h"
#include "tools/conformance/arithmetic.h"

namespace tuneyard::test {
namespace {

void expect_agreement(const std::vector<std::string>& expressions, ScalarType type, int count) {
  EXPECT_THAT(
      conformance::disagreements(expressions, type, count, {{runnable_classes().front()}}, ""),
      testing::IsEmpty());
}

TEST(Math, EveryFunctionAgreesInBothWidths) {
  expect_agreement(conformance::every_function(), ScalarType::Float32, 1501);
  expect_agreement(conformance::every_function(), ScalarType::Float64, 1501);
}

TEST(Math, VectorisedFunctionsHoldTheirBoundEverywhere) {
  expect_agreement({"exp(A(i))", "log(A(i))", "tanh(A(i))", "erf(A(i))"}, ScalarType::Float32,
                   400'001);
}

TEST(Math, EachInstructionSetsOwnExtremesAndScalingAgree) {
  const std::vector<std::string> expressions{"min(A(i), B(i))",  "max(A(i), B(i))",  "exp(A(i))",
                                             "fmin(A(i), B(i))", "fmax(A(i), B(i))", "erf(A(i))"};
  for (const HardwareClass& hardware : runnable_classes()) {
    for (const ScalarType type : {ScalarType::Float32, ScalarType::Float64}) {
      EXPECT_THAT(conformance::disagreements(expressions, type, 5001, {{hardware}}, ""),
                  testing::IsEmpty());
    }
  }
}

TEST(Math, OperatorsAndCastsAgreeForEveryType) {
  for (int type = 0; type <= static_cast<int>(ScalarType::Float64); ++type) {
    expect_agreement(conformance::operators_and_casts(), static_cast<ScalarType>(type), 1003);
  }
}

TEST(Math, EverySixteenBitFloatSurvivesALoadAndAStore) {
  for (const ScalarType type : {ScalarType::Float16, ScalarType::BFloat16}) {
    constexpr int kCount = 1 << 16;
    const Tensor all = Tensor::allocate(type, {kCount});
    for (int bits = 0; bits < kCount; ++bits)
      store_scalar(all.address({bits}), ScalarType::UInt16, {bits});
    const std::string source = fmt::format(
        "def f({}(N) A) -> (Same, Wide) {{ Same(i) = A(i) Wide(i) = float(A(i)) }}", name_of(type));
    for (const Tensor& output :
         compile_default(analyse(workload(source, {{"N", kCount}})).kernel)->run({all})) {
      for (int bits = 0; bits < kCount; ++bits) {
        const double expected = all.get({bits}).real;
        const double actual = output.get({bits}).real;
        ASSERT_TRUE(std::isnan(expected)
                        ? std::isnan(actual)
                        : std::bit_cast<uint64_t>(actual) == std::bit_cast<uint64_t>(expected))
            << bits;
      }
    }
  }
}

}  // namespace
}  // namespace tuneyard::test
