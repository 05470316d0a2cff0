// The interpreter's bound allows what the language allows a sum, and little more.
#include <gtest/gtest.h>

#include <cmath>

#include "ir/analysis.h"
#include "ir/interpreter.h"
#include "support/random.h"
#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

constexpr int64_t kTerms = 4096;

/// Of the first element of Y, with X and V from -1 to 1.
double bound_of(const std::string& body) {
  const Kernel kernel =
      analyse(workload(fmt::format("def f(float(S) X, float(S) V) -> (Y) {{ {} }}", body),
                       {{"S", kTerms}}))
          .kernel;
  Random random(1);
  std::vector<Tensor> inputs;
  for (int i = 0; i < 2; ++i) {
    Numbers numbers(kTerms);
    for (double& each : numbers) each = 2 * random.unit() - 1;
    inputs.push_back(tensor(ScalarType::Float32, {kTerms}, numbers));
  }
  return Interpreter(kernel, inputs).element(2, 0).error;
}

TEST(Freedoms, ARescaledSumStillShowsOneMissingBlock) {
  // Sixteen terms add up to about 1.
  const double bound = bound_of("M max=! X(s)  Y +=! float(half(exp(X(s) - M))) * V(s)");
  EXPECT_LT(bound, 0.2);
  EXPECT_GT(bound, 2 * bound_of("Y +=! float(half(exp(X(s) - 1))) * V(s)"));
}

TEST(Freedoms, AWeightThatIsNotSummedHasNone) {
  EXPECT_EQ(bound_of("M max=! X(s)  Y(s) = half(exp(X(s) - M))"), 0);
  EXPECT_EQ(bound_of("Y(s) = tf32(X(s)) * V(s)"), 0);
}

TEST(Freedoms, OnlyTf32LetsAProductLoseDigits) {
  const double exact = bound_of("Y +=! X(s) * V(s)");
  const double rounded = bound_of("Y +=! tf32(X(s)) * tf32(V(s))");
  EXPECT_GT(rounded, 5 * exact);
  EXPECT_LT(rounded, 0.3);
}

}  // namespace
}  // namespace tuneyard::test
