#include "harness/kernel_reference.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace tuneyard {
namespace {

std::string show(Scalar value, ScalarType type) {
  if (!is_float(type)) return fmt::format("{}", widen(value, type));
  return type == ScalarType::Float64 ? fmt::format("{}", value.real)
                                     : fmt::format("{}", static_cast<float>(value.real));
}

std::vector<Interpreter::Elements> elements_of(const Kernel& kernel,
                                               const std::vector<TrialTensor*>& inputs) {
  std::vector<Interpreter::Elements> all(inputs.size());
  for (size_t id = 0; id < all.size(); ++id) {
    all[id] = {kernel.tensors[id].strides,
               [input = inputs[id]](int64_t offset) { return input->sealed_at(offset); }};
  }
  return all;
}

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
    // Both this tensor and a candidate's may be off, and in opposite config.
    worst.error = std::max(worst.error, 2 * expected.error);
    worst.fragile = worst.fragile || expected.fragile;
    worst.origin = std::max(worst.origin, expected.origin);
    worst.slack = std::max(worst.slack, expected.slack);
    worst.least_slack = std::max(worst.least_slack, expected.least_slack);
    element = (element + step) % count;
  }
  return worst;
}

}  // namespace

std::string describe_element(const TensorInfo& info, int64_t element) {
  return fmt::format("{}({})", info.name, join(position_of(element, info.shape), ","));
}

std::string mismatch(const TensorInfo& info, int64_t element, Scalar actual,
                     const Estimate& expected) {
  return fmt::format("{} is {}, but should be {}{}", describe_element(info, element),
                     show(actual, info.type), show(expected.value, info.type),
                     expected.error > 0 ? fmt::format(" within {:.2g}", expected.error) : "");
}

KernelReference::KernelReference(const Kernel& kernel, TrialMemory& memory,
                                 const std::vector<TrialTensor*>& inputs, int64_t effort)
    : kernel_(kernel),
      interpreter_(kernel, elements_of(kernel, inputs), memory.has_matrix_units()) {
  supply_intermediates(kernel, memory, inputs, interpreter_, effort);
  for (int id = kernel.input_count; id < kernel.argument_count(); ++id) {
    expectations_.push_back(expectations_for(id, effort / kernel.output_count));
  }
}

KernelReference::Expectations KernelReference::expectations_for(int tensor, int64_t effort) {
  constexpr int kFewestPoints = 8;
  const TensorInfo& info = kernel_.tensors[tensor];
  const int64_t count = product(info.shape);
  const int64_t start = interpreter_.steps();
  using Expectation = std::pair<int64_t, Estimate>;
  std::vector<Expectation> expected;
  // Remembering an element costs about as much as a few dozen steps.
  const auto spent = [&] { return interpreter_.steps() - start + 40 * std::ssize(expected); };
  const auto expect = [&](int64_t element) {
    expected.emplace_back(element, interpreter_.element(tensor, element));
  };

  // The corners, last first, since that is where every axis has its remainder.
  Shape ends(info.shape.size());
  std::ranges::transform(info.shape, ends.begin(),
                         [](int64_t extent) { return std::min<int64_t>(extent, 2); });
  Shape corner(ends.size());
  do {
    int64_t element = count - 1;
    for (size_t axis = 0; axis < corner.size(); ++axis)
      element -= corner[axis] * (info.shape[axis] - 1) * info.strides[axis];
    expect(element);
  } while (spent() < effort / 4 && advance(corner, ends));

  const int64_t step = spreading_step(count);
  for (int64_t i = 0, element = 0; i < count && spent() < (i < kFewestPoints ? 4 : 1) * effort;
       ++i) {
    expect(element);
    element = (element + step) % count;
  }
  std::ranges::sort(expected, {}, &Expectation::first);
  Expectations all;
  for (const auto& [element, estimate] : expected) {
    if (!all.elements.empty() && all.elements.back() == element) continue;
    all.elements.push_back(element);
    all.estimates.push_back(estimate);
  }
  return all;
}

// A right result can look like the poison, so the interpreter has the last word.
std::optional<std::string> KernelReference::find_unwritten(int tensor, const TrialTensor& output,
                                                           uint64_t poison) {
  const TensorInfo& info = output.info();
  const std::vector<int64_t> suspects = output.find(poison);
  const std::vector<Scalar> values = output.at(suspects);
  for (size_t i = 0; i < suspects.size(); ++i) {
    const Estimate expected = interpreter_.element(tensor, suspects[i]);
    if (!expected.admits(values[i], info.type) && (!expected.fragile || !is_integer(info.type)))
      return describe_element(info, suspects[i]) + " was not written";
  }
  return std::nullopt;
}

void supply_intermediates(const Kernel& kernel, TrialMemory& memory,
                          const std::vector<TrialTensor*>& inputs, Interpreter& interpreter,
                          int64_t effort) {
  if (steps_behind_one_element(kernel) <= static_cast<double>(effort)) return;
  Kernel every_tensor = kernel;
  every_tensor.bounded = nullptr;
  every_tensor.output_count = count_of(kernel.tensors) - kernel.input_count;
  TrialTensors computed = memory.compute(every_tensor, inputs);
  if (computed.empty()) return;
  std::vector<bool> is_known(kernel.tensors.size());
  std::fill_n(is_known.begin(), kernel.input_count, true);
  for (auto each = kernel.statements.begin(); each + 1 < kernel.statements.end(); ++each) {
    const int tensor = each->tensor;
    if (std::ranges::count(each + 1, kernel.statements.end(), tensor, &Statement::tensor) > 0)
      continue;
    // Each element of a supplied tensor is as doubtful as its worst. Where a 16-bit float is
    // rounded, that is far more than most deserve, and a long sum of them could then be anything.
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
