#pragma once

#include "worker/fixture.h"
#include "worker/oracle.h"

namespace tuneyard {

/// For generated code: made-up inputs, and the interpreter's results within its own bounds.
class KernelFixture final : public Fixture {
 public:
  /// Throws as an Oracle does.
  KernelFixture(const Kernel& kernel, const std::vector<InputRange>& ranges, InputKind kind,
                uint64_t seed);

 private:
  std::vector<Tensor> make_inputs(const std::vector<InputRange>& ranges, uint64_t seed);
  std::optional<std::string> find_fault(int tensor) override;

  Oracle oracle_;
};

}  // namespace tuneyard
