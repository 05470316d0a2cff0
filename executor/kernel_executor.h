// Runs a compiled kernel on a caller's tensors.
#pragma once

#include <mutex>
#include <vector>

#include "ir/tensor.h"
#include "kernels/cpu/module.h"

namespace tuneyard {

/// Safe from several threads, whose calls take turns.
class KernelExecutor {
 public:
  /// `library` must have been generated for `kernel`. Throws Error if it does not load.
  KernelExecutor(Kernel kernel, const Path& library);

  /// Returns `outputs`, or new tensors if there are none. A tensor whose strides or alignment the
  /// code does not expect goes through a copy. Throws InputError for a wrong type or shape, for an
  /// output that overlaps another tensor, and for a subscript out of range.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, std::vector<Tensor> outputs = {});

 private:
  void check(const std::vector<Tensor>& arguments) const;

  Kernel kernel_;
  cpu::Module module_;
  std::mutex turn_;
  Tensor scratch_;
  cpu::ThreadPool pool_;
};

}  // namespace tuneyard
