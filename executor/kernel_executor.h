// Compiles a kernel for a device of this machine, and runs it on a caller's tensors.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "executor/launcher.h"
#include "ir/bounded.h"
#include "kernels/local_device.h"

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

  bool is_threaded() const { return launcher_->is_threaded(); }
  bool is_capturing(void* stream) { return launcher_->is_capturing(stream); }

 private:
  void launch(const Kernel& form, std::span<const Argument> arguments, const Call& how);
  void call_within_bounds(std::span<const Argument> arguments, const Call& how);

  Kernel kernel_;
  std::unique_ptr<Launcher> launcher_;
};

/// What `inputs` have for the sizes that have bounds. Throws InputError for a wrong rank.
Shape bounded_sizes_of(const Kernel& kernel, std::span<const Argument> inputs);

/// A kernel with bounds, at the sizes of `inputs`. Throws InputError if its code does not serve
/// them.
std::shared_ptr<const BoundedKernel::Instance> instance_for(const Kernel& kernel,
                                                            std::span<const Argument> inputs);

/// Throws InputError unless the kernel has that many.
void check_counts(const Kernel& kernel, size_t inputs, size_t outputs);

/// Its binaries come from the folder `binaries` if they are there. They last as long as it does.
Compile make_compile(std::shared_ptr<const Toolchain> toolchain, const Path& binaries);

/// `builder` has made `binary` from a mapper's source for `kernel` on `device`. Throws Error.
std::unique_ptr<KernelExecutor> load(const Kernel& kernel, const Path& binary,
                                     const LocalDevice& device, const Compile& builder);

/// Both steps. `source` is what a mapper generated for `kernel` on `device`. The binary comes from
/// the folder `binaries` if it is there. A GPU needs `program`, the tuneyard executable. Throws
/// Error.
std::unique_ptr<KernelExecutor> compile(const Kernel& kernel, const std::string& source,
                                        const LocalDevice& device, const Path& binaries,
                                        const std::string& program = "");

/// The same for the default schedule, keeping no binary.
std::unique_ptr<KernelExecutor> compile_default(const Kernel& kernel, const LocalDevice& device,
                                                const std::string& program = "");

}  // namespace tuneyard
