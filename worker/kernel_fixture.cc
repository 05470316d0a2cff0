#include "worker/kernel_fixture.h"

namespace tuneyard {

using Fit = GuardedMemory::Fit;

KernelFixture::KernelFixture(const Kernel& kernel, const std::vector<InputRange>& ranges,
                             InputKind kind, uint64_t seed)
    : Fixture(kernel, kind, kind == InputKind::Real ? Fit::Aligned : Fit::Tight),
      oracle_(kernel, make_inputs(ranges, seed)) {}

std::vector<Tensor> KernelFixture::make_inputs(const std::vector<InputRange>& ranges,
                                               uint64_t seed) {
  Random random = random_for(seed);
  std::vector<Tensor> inputs;
  for (int id = 0; id < kernel().input_count; ++id) {
    const TensorInfo& info = kernel().tensors[id];
    make_up(memory(id), info.type, ranges[id], kind(), random);
    memory(id).make_read_only();
    inputs.push_back({info.type, info.shape, info.strides, memory(id).data()});
  }
  return inputs;
}

std::optional<std::string> KernelFixture::find_fault(int tensor) {
  const Output output{kernel().tensors[tensor], memory(tensor).data()};
  if (auto problem = oracle_.find_unwritten(tensor, output, poison_for(output.info.type)))
    return problem;
  for (const auto& [element, expected] : oracle_.expectations(tensor)) {
    if (!expected.fragile && !expected.admits(output.at(element), output.info.type))
      return output.mismatch(element, expected);
  }
  return std::nullopt;
}

}  // namespace tuneyard
