// From a kernel and its options to something that runs on this machine.
#pragma once

#include <memory>
#include <string>

#include "executor/kernel_executor.h"
#include "kernels/local_device.h"

namespace tuneyard {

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
