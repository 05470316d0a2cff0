#include "kinds/template/def_reference.h"

#include <algorithm>
#include <cmath>

namespace tuneyard {
namespace {

std::vector<TrialTensor*> inputs_of(const templates::Def& def,
                                    const std::vector<TrialTensor*>& starts) {
  std::vector<TrialTensor*> inputs(def.kernel.input_count);
  for (size_t id = 0; id < inputs.size(); ++id) inputs[id] = starts[def.arguments[id]];
  return inputs;
}

}  // namespace

DefReference::DefReference(const templates::Def& def, TrialMemory& memory,
                           const std::vector<TrialTensor*>& starts)
    : def_(def), inputs_(inputs_of(def, starts)), reference_(def.kernel, memory, inputs_) {
  const Kernel& kernel = def.kernel;
  bool is_covered = true;
  for (int id = kernel.input_count; id < kernel.argument_count(); ++id) {
    std::vector<double> values;
    for (const Estimate& each : reference_.expectations(id).estimates)
      values.push_back(each.value.real);
    is_covered = is_covered && std::ssize(values) == product(kernel.tensors[id].shape);
    typical_sizes_.push_back(typical_size(std::move(values)));
  }
  if (!is_covered) generated_ = memory.compute(kernel, inputs_);
}

std::optional<std::string> DefReference::find_fault(int argument, const TrialTensor& output,
                                                    const StatedTolerance& tolerance,
                                                    uint64_t poison) {
  const auto outputs = std::span(def_.arguments).subspan(def_.kernel.input_count);
  const auto number = static_cast<int>(std::ranges::find(outputs, argument) - outputs.begin());
  const int tensor = def_.kernel.input_count + number;
  if (auto problem = reference_.find_unwritten(tensor, output, poison)) return problem;

  const ScalarType type = output.info().type;
  const double typical = typical_sizes_[number];
  auto [elements, estimates] = reference_.expectations(tensor);
  if (!generated_.empty()) {
    for (const Difference& each : generated_[number]->compare(output.data(), {typical, 1}, 0)) {
      elements.push_back(each.element);
      estimates.push_back(reference_.element(tensor, each.element));
    }
  }
  const std::vector<Scalar> values = output.at(elements);
  for (size_t i = 0; i < values.size(); ++i) {
    Estimate& expected = estimates[i];
    if (is_float(type))
      expected.error +=
          tolerance.over(share_beyond(expected, type), typical).around(expected.value.real);
    if (!expected.fragile && !expected.admits(values[i], type))
      return mismatch(output.info(), elements[i], values[i], expected);
  }
  return std::nullopt;
}

}  // namespace tuneyard
