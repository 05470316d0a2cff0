#include "executor/compile.h"

#include "kernels/binary_cache.h"
#include "kernels/mapper.h"

namespace tuneyard {

Compile make_compile(std::shared_ptr<const Toolchain> toolchain, const Path& binaries) {
  return [toolchain = std::move(toolchain), cache = std::make_shared<BinaryCache>(binaries)](
             const std::string& source) { return cache->get(*toolchain, source).path(); };
}

std::unique_ptr<KernelExecutor> load(const Kernel& kernel, const Path& binary,
                                     const LocalDevice& device, const Compile& builder) {
  return std::make_unique<KernelExecutor>(
      kernel, device.gpu ? load_on_gpu(binary, kernel, *device.gpu, builder) : load_on_cpu(binary));
}

std::unique_ptr<KernelExecutor> compile(const Kernel& kernel, const std::string& source,
                                        const LocalDevice& device, const Path& binaries,
                                        const std::string& program) {
  const Compile builder = make_compile(find_toolchain(device.hardware, program), binaries);
  return load(kernel, builder(source), device, builder);
}

std::unique_ptr<KernelExecutor> compile_default(const Kernel& kernel, const LocalDevice& device,
                                                const std::string& program) {
  const auto mapper = make_mapper(kernel, device.hardware);
  const TemporaryFolder folder;
  return compile(kernel, mapper->generate(mapper->space().default_point()), device, folder.path(),
                 program);
}

}  // namespace tuneyard
