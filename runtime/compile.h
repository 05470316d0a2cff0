// From a kernel and its options to something that runs on this machine.
#pragma once

#include <memory>
#include <string>

#include "cache/folder.h"
#include "executor/kernel_executor.h"
#include "kernels/hardware.h"

namespace tuneyard {

/// `source` is what a mapper generated for `kernel` on `hardware`, which this machine must be able
/// to run. The binary comes from the cache folder if it is there. Throws Error.
std::unique_ptr<KernelExecutor> compile(const Kernel& kernel, const std::string& source,
                                        const HardwareClass& hardware, const CacheFolder& cache);

}  // namespace tuneyard
