#include "harness/kernel_reference.h"

#include <gtest/gtest.h>

#include <cmath>

#include "harness/input_ranges.h"
#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

TEST(KernelReference, KeepsItsBoundsTightWhenItStepsOverWeightsThatAreRoundedTo16Bits) {
  const Workload attention = workload(R"(
    def f(bfloat16(L,D) Q, bfloat16(L,D) K, bfloat16(L,D) V) -> (Y) {
      Score(t,s) +=! float(Q(t,d)) * K(s,d)
      Weight(t,s) = bfloat16(s <= t ? exp(Score(t,s) / D) : 0.0)
      Total(t) +=! float(Weight(t,s))
      Mixed(t,d) +=! float(Weight(t,s)) * V(s,d)
      Y(t,d) = Mixed(t,d) / Total(t)
    })",
                                      {{"L", 1024}, {"D", 64}});
  const Kernel kernel = analyse(attention).kernel;
  Random random(1);
  TrialTensors owned;
  std::vector<TrialTensor*> inputs;
  for (const InputRange& range : input_ranges(kernel, attention)) {
    owned.push_back(
        host_memory().allocate(kernel.tensors[inputs.size()], GuardedMemory::Fit::Aligned));
    TrialTensor& input = *inputs.emplace_back(owned.back().get());
    input.make_up(range, InputKind::Real, random);
    input.seal();
  }
  // One element of Y takes more steps than this.
  const KernelReference reference(kernel, host_memory(), inputs, 200'000);
  double sizes = 0;
  double bounds = 0;
  for (const Estimate& each : reference.expectations(kernel.input_count).estimates) {
    EXPECT_FALSE(each.fragile);
    sizes += std::fabs(each.value.real);
    bounds += each.error;
  }
  EXPECT_GT(reference.expectations(kernel.input_count).elements.size(), 100);
  EXPECT_LT(bounds, 0.05 * sizes);
}

}  // namespace
}  // namespace tuneyard::test
