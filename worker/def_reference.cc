#include "worker/def_reference.h"

#include <algorithm>
#include <cmath>
#include <queue>

#include "executor/compile.h"
#include "worker/closeness.h"
#include "worker/discovery.h"

namespace tuneyard {
namespace {

std::vector<Tensor> inputs_of(const templates::Def& def, const std::vector<std::byte*>& starts) {
  std::vector<Tensor> inputs(def.kernel.input_count);
  for (size_t id = 0; id < inputs.size(); ++id) {
    const TensorInfo& info = def.kernel.tensors[id];
    inputs[id] = {info.type, info.shape, info.strides, starts[def.arguments[id]]};
  }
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

std::vector<int64_t> furthest_apart(const Output& actual, const Output& other, double typical) {
  constexpr size_t kMostSuspects = 32;
  using Suspect = std::pair<double, int64_t>;
  std::priority_queue<Suspect, std::vector<Suspect>, std::greater<>> worst;
  const ScalarType type = actual.info.type;
  const int64_t count = product(actual.info.shape);
  for (int64_t element = 0; element < count; ++element) {
    const Scalar value = actual.at(element);
    const Estimate theirs{other.at(element)};
    if (theirs.admits(value, type)) continue;
    double apart =
        std::fabs(value.real - theirs.value.real) / (std::fabs(theirs.value.real) + typical);
    if (!is_float(type) || std::isnan(apart)) apart = HUGE_VAL;
    if (worst.size() == kMostSuspects) {
      if (apart <= worst.top().first) continue;
      worst.pop();
    }
    worst.emplace(apart, element);
  }
  std::vector<int64_t> elements;
  for (; !worst.empty(); worst.pop()) elements.push_back(worst.top().second);
  return elements;
}

}  // namespace

DefReference::DefReference(const templates::Def& def, const std::vector<std::byte*>& starts)
    : DefReference(def, inputs_of(def, starts)) {}

DefReference::DefReference(const templates::Def& def, const std::vector<Tensor>& inputs)
    : def_(def), oracle_(def.kernel, inputs) {
  const Kernel& kernel = def.kernel;
  bool is_covered = true;
  for (int id = kernel.input_count; id < kernel.argument_count(); ++id) {
    std::vector<double> values;
    for (const auto& each : oracle_.expectations(id)) values.push_back(each.estimate.value.real);
    is_covered = is_covered && std::ssize(values) == product(kernel.tensors[id].shape);
    typical_sizes_.push_back(typical_size(std::move(values)));
  }
  if (is_covered) return;
  const LocalDevice cpu = devices_of("cpu").front();
  if (!cpu.compiler.empty()) generated_ = compile_default(kernel, cpu)->run(inputs);
}

std::optional<std::string> DefReference::find_fault(int argument, const Output& output,
                                                    const templates::Tolerance& tolerance,
                                                    uint64_t poison) {
  const auto outputs = std::span(def_.arguments).subspan(def_.kernel.input_count);
  const auto number = static_cast<int>(std::ranges::find(outputs, argument) - outputs.begin());
  const int tensor = def_.kernel.input_count + number;
  if (auto problem = oracle_.find_unwritten(tensor, output, poison)) return problem;

  const ScalarType type = output.info.type;
  const double typical = typical_sizes_[number];
  const auto judge = [&](int64_t element, Estimate expected) -> std::optional<std::string> {
    if (is_float(type))
      expected.error +=
          allowance(tolerance, share_for(expected, type), expected.value.real, typical);
    if (expected.fragile || expected.admits(output.at(element), type)) return std::nullopt;
    return output.mismatch(element, expected);
  };
  for (const auto& [element, expected] : oracle_.expectations(tensor)) {
    if (auto problem = judge(element, expected)) return problem;
  }
  if (generated_.empty()) return std::nullopt;
  for (const int64_t element :
       furthest_apart(output, {output.info, generated_[number].data}, typical)) {
    if (auto problem = judge(element, oracle_.element(tensor, element))) return problem;
  }
  return std::nullopt;
}

}  // namespace tuneyard
