#include "kinds/kernel/fixture.h"

#include <cmath>
#include <utility>

#include "support/log.h"

namespace tuneyard {

using Fit = GuardedMemory::Fit;

KernelFixture::KernelFixture(const Kernel& kernel, TrialMemory& memory,
                             const std::vector<InputRange>& ranges, InputKind kind, uint64_t seed)
    : Fixture(kernel, memory, kind, kind == InputKind::Real ? Fit::Aligned : Fit::Tight),
      reference_(kernel, memory, make_inputs(ranges, seed)) {}

std::vector<TrialTensor*> KernelFixture::make_inputs(const std::vector<InputRange>& ranges,
                                                     uint64_t seed) {
  Random random = random_for(seed);
  std::vector<TrialTensor*> inputs;
  for (int id = 0; id < kernel().input_count; ++id) {
    TrialTensor& input = *inputs.emplace_back(&tensor(id));
    input.make_up(ranges[id], kind(), random);
    input.seal();
  }
  return inputs;
}

std::optional<std::string> KernelFixture::find_fault(int id) {
  const TrialTensor& output = tensor(id);
  const TensorInfo& info = output.info();
  if (auto problem = reference_.find_unwritten(id, output, poison_for(info.type))) return problem;
  const auto& [elements, estimates] = reference_.expectations(id);
  const std::vector<Scalar> values = output.at(elements);
  for (size_t i = 0; i < values.size(); ++i) {
    if (!estimates[i].fragile && !estimates[i].admits(values[i], info.type))
      return mismatch(info, elements[i], values[i], estimates[i]);
  }
  // A CPU would spend longer on that than on the candidate.
  if (!memory().is_gpu() || std::ssize(elements) == output.count()) return std::nullopt;
  return compare_with_golden(id);
}

// A race can spoil one tile in thousands, which no sample would meet. Rounding moves all elements
// by about as much, so the interpreter is asked only about a difference that stands out.
std::optional<std::string> KernelFixture::compare_with_golden(int id) {
  constexpr double kStandsOut = 2;
  const TrialTensor& output = tensor(id);
  const TensorInfo& info = output.info();
  Golden& golden = goldens_[id];
  if (!golden.values) {
    golden = {memory().allocate(info, Fit::Aligned), {typical_size(output), 1}};
    golden.values->copy_from(output.data());
    return std::nullopt;
  }
  bool has_erred = false;
  for (const auto& [element, apart] :
       golden.values->compare(output.data(), golden.unit, kStandsOut * golden.cleared)) {
    if (apart <= kStandsOut * golden.cleared) break;
    const Estimate expected = reference_.element(id, element);
    if (expected.fragile) continue;
    const Scalar value = output.at({&element, 1})[0];
    if (!expected.admits(value, info.type)) return mismatch(info, element, value, expected);
    const Scalar earlier = golden.values->at({&element, 1})[0];
    if (!expected.admits(earlier, info.type)) {
      if (!std::exchange(has_erred, true))
        log(LogLevel::Error, "in an earlier candidate, {}",
            mismatch(info, element, earlier, expected));
    } else if (std::isfinite(apart)) {
      golden.cleared = apart;
    }
  }
  // Its candidate is checked again before it can win.
  if (has_erred) golden.values->copy_from(output.data());
  return std::nullopt;
}

}  // namespace tuneyard
