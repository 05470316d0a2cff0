// A compiled kernel that is loaded and can be called on tensors in host memory.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ir/kernel.h"
#include "kernels/gpu/vendor.h"
#include "support/files.h"

namespace tuneyard {

/// For one thread at a time.
class Launcher {
 public:
  virtual ~Launcher() = default;

  /// `tensors` has the inputs, then the outputs, laid out as the kernel says. If a subscript was
  /// out of range, returns the number of its tensor. Throws Error.
  virtual std::optional<int> run(const std::vector<void*>& tensors) = 0;
};

/// These throw Error if the binary does not load.
std::unique_ptr<Launcher> load_on_cpu(const Path& binary);
/// Each call copies the inputs to the device, and the outputs back.
std::unique_ptr<Launcher> load_on_gpu(const Path& binary, const Kernel& kernel,
                                      const gpu::Gpu& gpu);

}  // namespace tuneyard
