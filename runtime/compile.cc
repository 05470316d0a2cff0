#include "runtime/compile.h"

#include "kernels/binary_cache.h"

namespace tuneyard {

std::unique_ptr<KernelExecutor> compile(const Kernel& kernel, const std::string& source,
                                        const HardwareClass& hardware, const CacheFolder& cache) {
  const BinaryCache binaries(cache.binaries(), cpu::Compiler::find());
  const cpu::Compiled compiled = binaries.get(source, cpu::Target::of(hardware).isa);
  if (compiled.outcome != cpu::Compiled::Outcome::Done) throw Error("{}", compiled.bytes);
  return std::make_unique<KernelExecutor>(kernel, compiled.bytes);
}

}  // namespace tuneyard
