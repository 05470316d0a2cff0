#include "tools/conformance/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "executor/kernel_executor.h"
#include "ir/analysis.h"
#include "ir/functions.h"
#include "ir/interpreter.h"
#include "support/random.h"
#include "support/text.h"
#include "tools/conformance/kernel_checker.h"

namespace tuneyard::conformance {
namespace {

/// Special values, then numbers of every size, with most of them where functions change most.
std::vector<double> awkward_numbers(int count, uint64_t seed) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<double> numbers;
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

Tensor awkward_tensor(ScalarType type, int count, uint64_t seed) {
  const std::vector<double> numbers = awkward_numbers(count, seed);
  Tensor tensor = Tensor::allocate(type, {count});
  for (int i = 0; i < count; ++i)
    tensor.set({i}, convert({.real = numbers[i]}, ScalarType::Float64, type));
  return tensor;
}

}  // namespace

std::vector<std::string> every_function() {
  std::vector<std::string> calls;
  for (const Function& function : functions()) {
    calls.push_back(
        fmt::format("{}({})", function.name,
                    std::string("A(i),B(i),C(i),D(i)").substr(0, 5 * function.arity - 1)));
  }
  return calls;
}

std::vector<std::string> operators_and_casts() {
  std::vector<std::string> expressions{
      "A(i) + B(i)", "A(i) * B(i)",     "A(i) / B(i)",     "A(i) % B(i)", "-A(i)",
      "A(i) / -1",   "min(A(i), B(i))", "max(A(i), B(i))", "A(i) < B(i)", "A(i) <= -1"};
  for (const char* type : {"bool", "int8", "uint16", "int32", "int64", "uint64", "half", "bfloat16",
                           "float", "double"}) {
    expressions.push_back(fmt::format("{}(A(i))", type));
  }
  // Fusing any of these would round once instead of twice.
  expressions.insert(expressions.end(), {"A(i) * B(i) + C(i)", "half(float(A(i)) * float(B(i)))"});
  return expressions;
}

Workload arithmetic_workload(const std::vector<std::string>& expressions, ScalarType type,
                             int count) {
  std::vector<std::string> outputs;
  std::string body;
  for (const std::string& expression : expressions) {
    outputs.push_back(fmt::format("Y{}", outputs.size()));
    body += fmt::format("{}(i) = {}\n", outputs.back(), expression);
  }
  const std::string source =
      fmt::format("def f({0}(N) A, {0}(N) B, {0}(N) C, {0}(N) D) -> ({1}) {{ {2} }}", name_of(type),
                  join(outputs), body);
  return {.source = {"arithmetic.tc", source}, .sizes = {{"N", count}}};
}

std::vector<Tensor> awkward_inputs(ScalarType type, int count) {
  std::vector<Tensor> inputs;
  for (const int seed : {1, 2, 3, 4}) inputs.push_back(awkward_tensor(type, count, seed));
  return inputs;
}

std::vector<std::string> disagreements(const std::vector<std::string>& expressions, ScalarType type,
                                       int count, const LocalDevice& device,
                                       const std::string& program, const std::string& printer) {
  const Kernel kernel = analyse(arithmetic_workload(expressions, type, count)).kernel;
  const std::vector<Tensor> inputs = awkward_inputs(type, count);
  const auto mapper = make_mapper(kernel, device.hardware);
  Random unused(0);
  const std::string source = mapper->generate(pick_point(mapper->space(), 0, unused, printer));
  const TemporaryFolder binaries;
  const std::vector<Tensor> results =
      compile(kernel, source, device, binaries.path(), program)->run(inputs);
  Interpreter interpreter(kernel, inputs);
  std::vector<std::string> lines;
  for (int output = 0; output < count_of(results); ++output) {
    const Tensor& result = results[output];
    for (int i = 0; i < count; ++i) {
      const Estimate expected = interpreter.element(4 + output, i);
      if (expected.admits(result.get({i}), result.type)) continue;
      lines.push_back(
          fmt::format("{} in {} with A={}, B={} is {}, not {} within {}", expressions[output],
                      name_of(type), to_double(inputs[0].get({i}), type),
                      to_double(inputs[1].get({i}), type), to_double(result.get({i}), result.type),
                      to_double(expected.value, result.type), expected.error));
      break;
    }
  }
  return lines;
}

}  // namespace tuneyard::conformance
