// Launches Triton's kernels with no Python, passing what Triton's own launcher does.
#pragma once

#include <vector>

#include "kernels/triton/binary.h"

namespace tuneyard::triton {

/// One launch of a binary, loaded onto a device. `context` must outlive it. Throws as that does.
class Launcher {
 public:
  Launcher(gpu::Context& context, Binary::Launch launch);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  /// As `gpu::Module::enqueue`.
  void enqueue(const std::vector<void*>& tensors, void* scratch, void* fault);

 private:
  /// The values of the parameters that one argument becomes.
  struct Slot {
    gpu::TensorMap map;
    void* address = nullptr;  ///< For a descriptor, the one that `map` was encoded for.
    std::array<int32_t, gpu::TensorMapLayout::kMostAxes> shape{};
  };

  gpu::Context& context_;
  Binary::Launch launch_;
  gpu::Handle module_;
  void* kernel_;
  void* fault_ = nullptr;
  void* no_scratch_ = nullptr;
  std::vector<Slot> slots_;
  std::vector<void*> parameters_;  // Addresses of the members above, so a call allocates nothing.
};

}  // namespace tuneyard::triton
