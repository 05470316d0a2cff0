#include "harness/trial_tensor.h"

#include <numeric>

namespace tuneyard {

TrialTensors TrialMemory::compute(const Kernel& kernel, std::span<TrialTensor* const> inputs) {
  TrialTensors outputs;
  std::vector<Argument> arguments;
  for (int id = 0; id < kernel.argument_count(); ++id) {
    const TensorInfo& info = kernel.tensors[id];
    const bool is_input = id < kernel.input_count;
    if (!is_input) outputs.push_back(allocate(info, GuardedMemory::Fit::Aligned));
    arguments.push_back({info.type, info.shape, info.strides.data(),
                         is_input ? inputs[id]->data() : outputs.back()->data(), is_gpu()});
  }
  if (!run_default(kernel, arguments)) return {};
  for (const auto& output : outputs) output->seal();
  return outputs;
}

double typical_size(const TrialTensor& values) {
  constexpr int64_t kEnough = 1 << 14;
  const int64_t count = values.count();
  if (count == 0) return 0;
  const int64_t step = spreading_step(count);
  std::vector<int64_t> spread(std::min(count, kEnough));
  for (size_t i = 1; i < spread.size(); ++i) spread[i] = (spread[i - 1] + step) % count;
  std::vector<double> sample;
  sample.reserve(spread.size());
  for (const Scalar each : values.at(spread)) sample.push_back(to_double(each, values.info().type));
  return typical_size(std::move(sample));
}

// The golden ratio spreads best, and with no common factor the walk reaches every element.
int64_t spreading_step(int64_t count) {
  auto step = static_cast<int64_t>(static_cast<double>(count) * 0.6180339887);
  while (std::gcd(step, count) != 1) ++step;
  return step;
}

}  // namespace tuneyard
