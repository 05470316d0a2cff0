#pragma once

#include <map>

#include "harness/fixture.h"
#include "harness/kernel_reference.h"

namespace tuneyard {

/// For generated code: made-up inputs, and the interpreter's results within its own bounds.
class KernelFixture final : public Fixture {
 public:
  /// Throws as a KernelReference does.
  KernelFixture(const Kernel& kernel, TrialMemory& memory, const std::vector<InputRange>& ranges,
                InputKind kind, uint64_t seed);

 private:
  /// An output that has passed, which later ones are compared with at every element.
  struct Golden {
    std::unique_ptr<TrialTensor> values;
    Tolerance unit;
    double cleared = 0;  ///< The most units of difference that the interpreter has let pass.
  };

  std::vector<TrialTensor*> make_inputs(const std::vector<InputRange>& ranges, uint64_t seed);
  std::optional<std::string> find_fault(int id) override;
  std::optional<std::string> compare_with_golden(int id);

  KernelReference reference_;
  std::map<int, Golden> goldens_;  // By tensor.
};

}  // namespace tuneyard
