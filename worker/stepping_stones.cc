#include "worker/stepping_stones.h"

#include <algorithm>
#include <numeric>

#include "executor/compile.h"
#include "support/text.h"
#include "worker/discovery.h"

namespace tuneyard {
namespace {

/// About the most steps that the interpreter spends on other elements for the sake of one.
double steps_behind_one_element(const Kernel& kernel) {
  std::vector<double> steps(kernel.tensors.size());
  double all_earlier = 0;
  double most = 0;
  for (const Statement& statement : kernel.statements) {
    const auto iterations = static_cast<double>(product(extents_of(statement.ranges)));
    const double terms = std::max(
        1.0, iterations / static_cast<double>(product(kernel.tensors[statement.tensor].shape)));
    double behind = statement.folds ? steps[statement.tensor] : 0;
    for (const ExprPtr& read : reads_in(statement.value)) behind += terms * steps[read->id];
    behind = std::min(behind, all_earlier);
    most = std::max(most, behind);
    const auto size = static_cast<double>(statement.value->size);
    steps[statement.tensor] = terms * size + behind;
    all_earlier += iterations * size;
  }
  return most;
}

/// How far any element may be off, going by those that were compared.
Estimate compare(const Kernel& kernel, int tensor, const Tensor& values, Interpreter& interpreter,
                 int64_t effort) {
  const int64_t count = product(values.shape);
  const int64_t step = spreading_step(count);
  const int64_t end = interpreter.steps() + effort;
  Estimate worst;
  for (int64_t i = 0, element = count - 1; i < count && interpreter.steps() + 40 * i < end; ++i) {
    const Estimate expected = interpreter.element(tensor, element);
    const Shape position = position_of(element, values.shape);
    if (!expected.fragile && !expected.admits(values.get(position), values.type)) {
      throw Error("the reference's {}({}) differs from the interpreter's",
                  kernel.tensors[tensor].name, join(position, ","));
    }
    // Both this tensor and a candidate's may be off, and in opposite directions.
    worst = {{}, std::max(worst.error, 2 * expected.error), worst.fragile || expected.fragile};
    element = (element + step) % count;
  }
  return worst;
}

}  // namespace

void lay_stepping_stones(const Kernel& kernel, const std::vector<Tensor>& inputs,
                         Interpreter& interpreter, int64_t effort) {
  if (steps_behind_one_element(kernel) <= static_cast<double>(effort)) return;
  const LocalDevice cpu = devices_of("cpu").front();
  if (cpu.compiler.empty()) return;
  Kernel every_tensor = kernel;
  every_tensor.output_count = count_of(kernel.tensors) - kernel.input_count;
  const std::vector<Tensor> computed = compile_default(every_tensor, cpu)->run(inputs);
  for (auto each = kernel.statements.begin(); each + 1 < kernel.statements.end(); ++each) {
    const int tensor = each->tensor;
    if (std::ranges::count(each + 1, kernel.statements.end(), tensor, &Statement::tensor) > 0)
      continue;
    const Tensor& values = computed[tensor - kernel.input_count];
    interpreter.take_as_known(
        static_cast<int>(each - kernel.statements.begin()), values,
        compare(kernel, tensor, values, interpreter, effort / count_of(computed)));
  }
}

// The golden ratio spreads best, and with no common factor the walk reaches every element.
int64_t spreading_step(int64_t count) {
  auto step = static_cast<int64_t>(static_cast<double>(count) * 0.6180339887);
  while (std::gcd(step, count) != 1) ++step;
  return step;
}

}  // namespace tuneyard
