// Runs a compiled kernel on a caller's tensors.
#pragma once

#include <vector>

#include "executor/launcher.h"

namespace tuneyard {

/// Safe from several threads, and on a CPU after a fork.
class KernelExecutor {
 public:
  /// The launcher's binary must have been generated for `kernel`.
  KernelExecutor(Kernel kernel, std::unique_ptr<Launcher> launcher)
      : kernel_(std::move(kernel)), launcher_(std::move(launcher)) {}

  /// `arguments` has the inputs, then the outputs. A tensor whose strides or alignment the code
  /// does not expect goes through a copy. Throws InputError for a wrong type or shape, and if the
  /// call is checked, for an output that overlaps another tensor and for a subscript out of range.
  void call(std::span<const Argument> arguments, const Call& how);
  /// The same on host tensors. Returns `outputs`, or new tensors if there are none.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, std::vector<Tensor> outputs = {});

  bool is_capturing(void* stream) { return launcher_->is_capturing(stream); }

 private:
  Kernel kernel_;
  std::unique_ptr<Launcher> launcher_;
};

/// Throws InputError unless the kernel has that many.
void check_counts(const Kernel& kernel, size_t inputs, size_t outputs);

}  // namespace tuneyard
