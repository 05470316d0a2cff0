#include "executor/kernel_executor.h"

#include <algorithm>

#include "ir/bounds.h"
#include "kernels/binary_cache.h"
#include "kernels/mapper.h"
#include "support/text.h"

namespace tuneyard {

void check_counts(const Kernel& kernel, size_t inputs, size_t outputs) {
  if (std::cmp_equal(inputs, kernel.input_count) && std::cmp_equal(outputs, kernel.output_count))
    return;
  throw InputError("{} takes {} inputs and {} outputs, but was given {} and {}", kernel.name,
                   kernel.input_count, kernel.output_count, inputs, outputs);
}

Shape bounded_sizes_of(const Kernel& kernel, std::span<const Argument> inputs) {
  Shape sizes;
  for (const BoundedSize& size : kernel.bounded->bounds()) {
    const std::span<const int64_t> shape = inputs[size.input].shape;
    const TensorInfo& info = kernel.tensors[size.input];
    if (shape.size() != info.shape.size()) {
      throw InputError("'{}' must have rank {}, but has rank {}", info.name, info.shape.size(),
                       shape.size());
    }
    sizes.push_back(shape[size.axis]);
  }
  return sizes;
}

std::shared_ptr<const BoundedKernel::Instance> instance_for(const Kernel& kernel,
                                                            std::span<const Argument> inputs) {
  const Shape sizes = bounded_sizes_of(kernel, inputs);
  auto instance = kernel.bounded->at(sizes);
  if (instance->is_served) return instance;
  throw InputError(
      "at the sizes ({}), {} differs from what it is elsewhere within its bounds; compile it for "
      "these inputs",
      join(sizes, ","), kernel.name);
}

void KernelExecutor::call(std::span<const Argument> arguments, const Call& how) {
  kernel_.bounded ? call_within_bounds(arguments, how) : launch(kernel_, arguments, how);
}

void KernelExecutor::launch(const Kernel& form, std::span<const Argument> arguments,
                            const Call& how) {
  check_forms(form, arguments);
  if (how.is_checked) check_overlaps(form, arguments);
  if (const auto tensor = launcher_->run(form, arguments, how))
    throw read_out_of_range(form.tensors.at(*tensor));
}

void KernelExecutor::call_within_bounds(std::span<const Argument> arguments, const Call& how) {
  const BoundedKernel& bounded = *kernel_.bounded;
  const auto instance = instance_for(kernel_, arguments);
  std::vector<Argument> all(arguments.begin(), arguments.end());
  all.insert(all.begin() + kernel_.input_count, bounded.added_inputs(), {});

  // Strides that the code is told of need no copy, unless the others do.
  std::optional<Kernel> strided;
  for (int id = 0; id < count_of(all); ++id) {
    const TensorInfo& usual = instance->form.tensors[id];
    const TensorInfo& widest = bounded.general().tensors[id];
    const auto& varying = widest.varying_strides;
    if (varying.empty() || !std::ranges::equal(all[id].shape, usual.shape) ||
        all[id].has_strides_of(usual))
      continue;
    TensorInfo own{.shape = usual.shape, .strides = usual.strides};
    for (const auto& [axis, stride] : varying) {
      const int64_t given = all[id].stride(axis);
      if (given >= 0 && given % stride.unit == 0 &&
          launcher_->takes_stride(all[id], given, widest.strides[axis]))
        own.strides[axis] = given;
    }
    const bool is_input = id < kernel_.input_count;
    if (!all[id].has_strides_of(own) || (!is_input && may_repeat_elements(own.shape, own.strides)))
      continue;
    if (!strided) strided = instance->form;
    strided->tensors[id].strides = std::move(own.strides);
  }

  const Kernel& form = strided ? *strided : instance->form;
  Shape numbers = bounded.numbers_for(*instance, form);
  for (int id = kernel_.input_count; int64_t& number : numbers) {
    store_scalar(&number, form.tensors[id].type, {number});
    all[id] = {.type = form.tensors[id].type, .data = reinterpret_cast<std::byte*>(&number)};
    ++id;
  }
  launch(form, all, how);
}

std::vector<Tensor> KernelExecutor::run(const std::vector<Tensor>& inputs,
                                        std::vector<Tensor> outputs) {
  check_counts(kernel_, inputs.size(), outputs.empty() ? kernel_.output_count : outputs.size());
  std::vector<Argument> arguments;
  std::ranges::transform(inputs, std::back_inserter(arguments), Argument::of);
  const auto instance = kernel_.bounded ? instance_for(kernel_, arguments) : nullptr;
  const Kernel& kernel = instance ? instance->kernel : kernel_;
  while (count_of(outputs) < kernel.output_count)
    outputs.push_back(Tensor::allocate(kernel.tensors[inputs.size() + outputs.size()]));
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
