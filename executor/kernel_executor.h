// Runs a compiled kernel on a caller's tensors.
#pragma once

#include <mutex>
#include <vector>

#include "executor/launcher.h"
#include "ir/tensor.h"

namespace tuneyard {

/// Safe from several threads, whose calls take turns.
class KernelExecutor {
 public:
  /// The launcher's binary must have been generated for `kernel`.
  KernelExecutor(Kernel kernel, std::unique_ptr<Launcher> launcher)
      : kernel_(std::move(kernel)), launcher_(std::move(launcher)) {}

  /// Returns `outputs`, or new tensors if there are none. A tensor whose strides or alignment the
  /// code does not expect goes through a copy. Throws InputError for a wrong type or shape, for an
  /// output that overlaps another tensor, and for a subscript out of range.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, std::vector<Tensor> outputs = {});

 private:
  void check(const std::vector<Tensor>& arguments) const;

  Kernel kernel_;
  std::unique_ptr<Launcher> launcher_;
  std::mutex turn_;
};

}  // namespace tuneyard
