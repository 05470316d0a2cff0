#include "executor/compile.h"

#include "kernels/binary_cache.h"
#include "kernels/mapper.h"

namespace tuneyard {

std::unique_ptr<KernelExecutor> compile(const Kernel& kernel, const std::string& source,
                                        const LocalDevice& device, const Path& binaries,
                                        const std::string& program) {
  const BinaryCache cache(binaries);
  const Path binary = cache.get(*find_toolchain(device.hardware, program), source).path();
  return std::make_unique<KernelExecutor>(
      kernel, device.gpu ? load_on_gpu(binary, kernel, *device.gpu) : load_on_cpu(binary));
}

std::unique_ptr<KernelExecutor> compile_default(const Kernel& kernel, const LocalDevice& device,
                                                const std::string& program) {
  const auto mapper = make_mapper(kernel, device.hardware);
  const TemporaryFolder folder;
  return compile(kernel, mapper->generate(mapper->space().default_point()), device, folder.path(),
                 program);
}

}  // namespace tuneyard
