#include "kernels/gpu/module.h"

namespace tuneyard::gpu {

Module::Module(Context& context, const Path& binary)
    : context_(context),
      image_(read_file(binary, kMaxBinaryBytes)),
      module_(context.load(image_)),
      fault_(context.allocate(sizeof(int))) {
  context.fill(fault_.get(), 0, sizeof(int));
  const auto [address, bytes] = context.variable(module_, kLaunchTableName);
  std::vector<int64_t> numbers(bytes / sizeof(int64_t));
  context.download(numbers.data(), address, static_cast<int64_t>(numbers.size() * sizeof(int64_t)));
  table_ = LaunchTable::read(numbers);
  for (const LaunchTable::Launch& launch : table_.launches)
    kernels_.push_back(context.kernel(module_, kernel_name(launch_count()), launch.shared_bytes));
}

void Module::enqueue(const std::vector<void*>& tensors, void* scratch, void* fault) {
  std::vector<void*> arguments;
  for (size_t i = 0; i < kernels_.size(); ++i) {
    const LaunchTable::Launch& launch = table_.launches[i];
    arguments = {fault};
    for (const int64_t each : launch.arguments)
      arguments.push_back(each >= 0 ? tensors.at(each) : static_cast<char*>(scratch) + (-1 - each));
    context_.launch(kernels_[i], launch.blocks, launch.threads, launch.shared_bytes, arguments);
  }
}

std::optional<int> Module::finish() {
  int fault = 0;
  context_.download(&fault, fault_.get(), sizeof fault);
  if (fault == 0) return std::nullopt;
  context_.fill(fault_.get(), 0, sizeof fault);
  return fault - 1;
}

}  // namespace tuneyard::gpu
