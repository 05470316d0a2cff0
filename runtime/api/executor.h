#pragma once

#include <atomic>

#include "executor/kernel_executor.h"
#include "runtime/api/problem.h"
#include "tuneyard/executor.h"

namespace tuneyard::tc {

class Executor::State {
 public:
  /// Compiles `provenance.code`. Throws Error.
  State(const Problem& problem, LocalDevice device, Compile builder, Provenance provenance);

  const Kernel& kernel() const { return kernel_; }
  DLDevice place() const { return place_; }
  const std::vector<TensorSpec>& outputs() const { return outputs_; }
  const Provenance& provenance() const { return current_.load()->provenance; }

  void call(Tensors inputs, Tensors outputs, const Stream& stream, bool is_checked);

  /// Compiles other code, for later calls to use. Once at most, from any thread. Throws Error.
  void succeed(Provenance provenance);

 private:
  struct Version {
    Provenance provenance;
    Path binary;
    std::unique_ptr<KernelExecutor> executor;
  };

  void swap_in_successor(void* stream);

  Kernel kernel_;
  DLDevice place_;
  std::vector<TensorSpec> outputs_;
  LocalDevice device_;
  Compile builder_;
  Version first_;  // It stays, since calls and graphs may still be using it.
  Version successor_;
  std::atomic<const Version*> current_ = &first_;
  std::atomic<bool> is_swap_due_ = false;
};

}  // namespace tuneyard::tc
