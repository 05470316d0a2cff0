#pragma once

#include <atomic>
#include <map>

#include "executor/kernel_executor.h"
#include "runtime/api/problem.h"
#include "tuneyard/executor.h"

namespace tuneyard::tc {

class Executor::State {
 public:
  /// By the least product of the bounded sizes that each is for. The first is for 0.
  using Codes = std::map<int64_t, Provenance>;

  /// Compiles them. Throws Error.
  State(const Problem& problem, LocalDevice device, Compile builder, Codes codes);

  const Kernel& kernel() const { return kernel_; }
  DLDevice place() const { return place_; }
  const std::vector<TensorSpec>& outputs() const { return outputs_; }
  const Provenance& provenance() const;
  std::vector<SizeRange> ranges() const;

  void call(Tensors inputs, Tensors outputs, const Stream& stream, bool is_checked);

  /// Compiles other code, for later calls to use. Once at most, from any thread. Throws Error.
  void succeed(Codes codes);

 private:
  struct Code {
    Provenance provenance;
    Path binary;
    std::unique_ptr<KernelExecutor> executor;
  };
  using Version = std::map<int64_t, Code>;  // As `Codes`.

  Version compiled(Codes codes) const;
  void load_all(Version& version) const;
  const Code& code_for(int64_t size) const;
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
