#include "harness/intermediates.h"

#include <algorithm>

#include "harness/kernel_reference.h"
#include "support/error.h"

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

/// Whether the interpreter gets an element of its tensor from one term, and from what it knows.
bool is_one_step(const Kernel& kernel, const Statement& statement,
                 const std::vector<bool>& is_known) {
  return !statement.folds &&
         product(extents_of(statement.ranges)) <= product(kernel.tensors[statement.tensor].shape) &&
         std::ranges::all_of(reads_in(statement.value),
                             [&](const ExprPtr& read) { return is_known[read->id]; });
}

/// How far any element may be off, going by those that were compared.
Estimate compare(int tensor, const TrialTensor& values, Interpreter& interpreter, int64_t effort) {
  const int64_t count = values.count();
  const int64_t step = spreading_step(count);
  const int64_t end = interpreter.steps() + effort;
  Estimate worst;
  for (int64_t i = 0, element = count - 1; i < count && interpreter.steps() + 40 * i < end; ++i) {
    const Estimate expected = interpreter.element(tensor, element);
    if (!expected.fragile && !expected.admits(values.sealed_at(element), values.info().type)) {
      throw Error("in the default schedule, {}",
                  mismatch(values.info(), element, values.sealed_at(element), expected));
    }
    // Both this tensor and a candidate's may be off, and in opposite directions.
    worst = {{}, std::max(worst.error, 2 * expected.error), worst.fragile || expected.fragile};
    element = (element + step) % count;
  }
  return worst;
}

}  // namespace

void supply_intermediates(const Kernel& kernel, TrialMemory& memory,
                          const std::vector<TrialTensor*>& inputs, Interpreter& interpreter,
                          int64_t effort) {
  if (steps_behind_one_element(kernel) <= static_cast<double>(effort)) return;
  Kernel every_tensor = kernel;
  every_tensor.output_count = count_of(kernel.tensors) - kernel.input_count;
  TrialTensors computed = memory.compute(every_tensor, inputs);
  if (computed.empty()) return;
  std::vector<bool> is_known(kernel.tensors.size());
  std::fill_n(is_known.begin(), kernel.input_count, true);
  for (auto each = kernel.statements.begin(); each + 1 < kernel.statements.end(); ++each) {
    const int tensor = each->tensor;
    if (std::ranges::count(each + 1, kernel.statements.end(), tensor, &Statement::tensor) > 0)
      continue;
    // Each element of a stone is as doubtful as its worst. Where a 16-bit float is rounded, that is
    // far more than most deserve, and a long sum of them could then be anything.
    if (is_one_step(kernel, *each, is_known)) continue;
    is_known[tensor] = true;
    const std::shared_ptr<TrialTensor> values = std::move(computed[tensor - kernel.input_count]);
    interpreter.take_as_known(
        static_cast<int>(each - kernel.statements.begin()),
        {values->info().strides, [values](int64_t offset) { return values->sealed_at(offset); }},
        compare(tensor, *values, interpreter, effort / count_of(computed)));
  }
}

}  // namespace tuneyard
