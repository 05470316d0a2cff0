#include "executor/kernel_executor.h"

#include <algorithm>

#include "ir/bounds.h"
#include "kernels/binary_cache.h"
#include "kernels/mapper.h"

namespace tuneyard {

void check_counts(const Kernel& kernel, size_t inputs, size_t outputs) {
  if (std::cmp_equal(inputs, kernel.input_count) && std::cmp_equal(outputs, kernel.output_count))
    return;
  throw InputError("{} takes {} inputs and {} outputs, but was given {} and {}", kernel.name,
                   kernel.input_count, kernel.output_count, inputs, outputs);
}

void KernelExecutor::call(std::span<const Argument> arguments, const Call& how) {
  check_forms(kernel_, arguments);
  if (how.is_checked) check_overlaps(kernel_, arguments);
  if (const auto tensor = launcher_->run(kernel_, arguments, how))
    throw read_out_of_range(kernel_.tensors.at(*tensor));
}

std::vector<Tensor> KernelExecutor::run(const std::vector<Tensor>& inputs,
                                        std::vector<Tensor> outputs) {
  check_counts(kernel_, inputs.size(), outputs.empty() ? kernel_.output_count : outputs.size());
  while (count_of(outputs) < kernel_.output_count) {
    outputs.push_back(Tensor::allocate(kernel_.tensors[inputs.size() + outputs.size()]));
  }
  std::vector<Argument> arguments;
  std::ranges::transform(inputs, std::back_inserter(arguments), Argument::of);
  std::ranges::transform(outputs, std::back_inserter(arguments), Argument::of);
  call(arguments, {});
  return outputs;
}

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
