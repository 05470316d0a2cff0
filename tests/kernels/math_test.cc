// Generated functions and conversions against the interpreter's.
#include <bit>
#include <cmath>
#include <limits>

#include "ir/functions.h"
#include "ir/interpreter.h"
#include "support/random.h"
#include "support/text.h"
#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

/// Special values, then numbers of every size, with most of them where functions change most.
Numbers awkward_numbers(int count, uint64_t seed) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Numbers numbers;
  for (const double size : {0.0, 1.0, 0.5, 2.0, 0.6, 4.0, 87.5, 88.7, 88.8, 103.9, 1e-38, 1e-42,
                            65504.0, 65520.0, 3e38, kInfinity, std::nan("")}) {
    numbers.insert(numbers.end(), {size, -size});
  }
  Random random(seed);
  std::rotate(numbers.begin(), numbers.begin() + static_cast<int>(random.below(numbers.size())),
              numbers.end());
  while (count_of(numbers) < count) {
    const double scale = random.chance(0.8) ? random.pick<double>({1, 2, 6, 30, 110})
                                            : std::exp2(250 * random.unit() - 125);
    numbers.push_back(scale * (2 * random.unit() - 1));
  }
  return numbers;
}

/// Checks `Y(i) = expression` for each of `expressions`, of the inputs A to D.
void expect_agreement(const std::vector<std::string>& expressions, ScalarType type, int count) {
  std::vector<std::string> outputs;
  std::string body;
  for (const std::string& expression : expressions) {
    outputs.push_back(fmt::format("Y{}", outputs.size()));
    body += fmt::format("{}(i) = {}\n", outputs.back(), expression);
  }
  const Kernel kernel =
      analyse(
          workload(fmt::format("def f({0}(N) A, {0}(N) B, {0}(N) C, {0}(N) D) -> ({1}) {{ {2} }}",
                               name_of(type), join(outputs), body),
                   {{"N", count}}))
          .kernel;
  std::vector<Tensor> inputs;
  for (const int seed : {1, 2, 3, 4})
    inputs.push_back(tensor(type, {count}, awkward_numbers(count, seed)));
  const std::vector<Tensor> results = compile_default(kernel)->run(inputs);
  Interpreter interpreter(kernel, inputs);
  for (int output = 0; output < count_of(results); ++output) {
    const Tensor& result = results[output];
    for (int i = 0; i < count; ++i) {
      const Estimate expected = interpreter.element(4 + output, i);
      if (expected.admits(result.get({i}), result.type)) continue;
      ADD_FAILURE() << fmt::format(
          "{} in {} with A={}, B={} is {}, not {} within {}", expressions[output], name_of(type),
          to_double(inputs[0].get({i}), type), to_double(inputs[1].get({i}), type),
          to_double(result.get({i}), result.type), to_double(expected.value, result.type),
          expected.error);
      break;
    }
  }
}

TEST(Math, EveryFunctionAgreesInBothWidths) {
  std::vector<std::string> calls;
  for (const Function& function : functions()) {
    calls.push_back(
        fmt::format("{}({})", function.name,
                    std::string("A(i),B(i),C(i),D(i)").substr(0, 5 * function.arity - 1)));
  }
  expect_agreement(calls, ScalarType::Float32, 1501);
  expect_agreement(calls, ScalarType::Float64, 1501);
}

TEST(Math, VectorisedFunctionsHoldTheirBoundEverywhere) {
  expect_agreement({"exp(A(i))", "log(A(i))", "tanh(A(i))", "erf(A(i))"}, ScalarType::Float32,
                   400'001);
}

TEST(Math, OperatorsAndCastsAgreeForEveryType) {
  std::vector<std::string> expressions{
      "A(i) + B(i)", "A(i) * B(i)",     "A(i) / B(i)",     "A(i) % B(i)", "-A(i)",
      "A(i) / -1",   "min(A(i), B(i))", "max(A(i), B(i))", "A(i) < B(i)", "A(i) <= -1"};
  for (const char* type : {"bool", "int8", "uint16", "int32", "int64", "uint64", "half", "bfloat16",
                           "float", "double"}) {
    expressions.push_back(fmt::format("{}(A(i))", type));
  }
  for (int type = 0; type <= static_cast<int>(ScalarType::Float64); ++type) {
    expect_agreement(expressions, static_cast<ScalarType>(type), 1003);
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
