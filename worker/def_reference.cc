#include "worker/def_reference.h"

#include <algorithm>
#include <cmath>

#include "worker/closeness.h"

namespace tuneyard {
namespace {

std::vector<TrialTensor*> inputs_of(const templates::Def& def,
                                    const std::vector<TrialTensor*>& starts) {
  std::vector<TrialTensor*> inputs(def.kernel.input_count);
  for (size_t id = 0; id < inputs.size(); ++id) inputs[id] = starts[def.arguments[id]];
  return inputs;
}

/// Beyond the interpreter's bound, for other algebra such as a reciprocal instead of a division. A
/// sum that is exact gets so little that a term missing from a million still shows.
double share_for(const Estimate& expected, ScalarType type) {
  if (type == ScalarType::Float16) return 0x1p-10;
  if (type == ScalarType::BFloat16) return 0x1p-7;
  const bool is_exact =
      expected.error == 0 && expected.value.real == std::trunc(expected.value.real);
  return (is_exact ? 2 : 32) * (type == ScalarType::Float64 ? 0x1p-53 : 0x1p-24);
}

}  // namespace

DefReference::DefReference(const templates::Def& def, TrialMemory& memory,
                           const std::vector<TrialTensor*>& starts)
    : def_(def), inputs_(inputs_of(def, starts)), oracle_(def.kernel, memory, inputs_) {
  const Kernel& kernel = def.kernel;
  bool is_covered = true;
  for (int id = kernel.input_count; id < kernel.argument_count(); ++id) {
    std::vector<double> values;
    for (const Estimate& each : oracle_.expectations(id).estimates)
      values.push_back(each.value.real);
    is_covered = is_covered && std::ssize(values) == product(kernel.tensors[id].shape);
    typical_sizes_.push_back(typical_size(std::move(values)));
  }
  if (!is_covered) generated_ = memory.compute(kernel, inputs_);
}

std::optional<std::string> DefReference::find_fault(int argument, const TrialTensor& output,
                                                    const templates::Tolerance& tolerance,
                                                    uint64_t poison) {
  const auto outputs = std::span(def_.arguments).subspan(def_.kernel.input_count);
  const auto number = static_cast<int>(std::ranges::find(outputs, argument) - outputs.begin());
  const int tensor = def_.kernel.input_count + number;
  if (auto problem = oracle_.find_unwritten(tensor, output, poison)) return problem;

  const ScalarType type = output.info().type;
  const double typical = typical_sizes_[number];
  auto [elements, estimates] = oracle_.expectations(tensor);
  if (!generated_.empty()) {
    for (const Difference& each : generated_[number]->compare(output.data(), {typical, 1}, 0)) {
      elements.push_back(each.element);
      estimates.push_back(oracle_.element(tensor, each.element));
    }
  }
  const std::vector<Scalar> values = output.at(elements);
  for (size_t i = 0; i < values.size(); ++i) {
    Estimate& expected = estimates[i];
    if (is_float(type))
      expected.error +=
          allowance(tolerance, share_for(expected, type), expected.value.real, typical);
    if (!expected.fragile && !expected.admits(values[i], type))
      return mismatch(output.info(), elements[i], values[i], expected);
  }
  return std::nullopt;
}

}  // namespace tuneyard
