#include "kernels/gpu/module.h"

#include "support/error.h"
#include "support/numbers.h"

namespace tuneyard::gpu {

std::string kernel_name(int i) { return fmt::format("tuneyard_kernel{}", i); }

std::vector<std::vector<int64_t>> LaunchTable::rows() const {
  std::vector<std::vector<int64_t>> all{{scratch_bytes, count_of(launches)}};
  for (const Launch& each : launches) {
    all.push_back(each.grid.written(each.blocks));
    all.back().insert(all.back().end(),
                      {each.threads, each.shared_bytes, count_of(each.arguments)});
    all.back().insert(all.back().end(), each.arguments.begin(), each.arguments.end());
  }
  return all;
}

LaunchTable LaunchTable::read(const std::vector<int64_t>& numbers) {
  auto next = numbers.begin();
  const auto take = [&] {
    if (next == numbers.end()) throw Error("the compiled kernel's {} ends early", kLaunchTableName);
    return *next++;
  };
  LaunchTable table{take()};
  for (int64_t launches = take(); launches > 0; --launches) {
    Launch& launch = table.launches.emplace_back();
    launch.blocks = launch.grid.read(take);
    launch.threads = take();
    launch.shared_bytes = take();
    for (int64_t count = take(); count > 0; --count) launch.arguments.push_back(take());
  }
  return table;
}

Module::Module(Context& context, const Path& binary)
    : context_(context),
      image_(read_file(binary, kMaxBinaryBytes)),
      fault_(context.allocate(sizeof(int))) {
  context.fill(fault_.get(), 0, sizeof(int));
  triton::is_binary(image_) ? load_triton() : load_native();
}

void Module::load_triton() {
  triton::Binary binary = triton::Binary::read(std::exchange(image_, {}));
  table_.scratch_bytes = binary.scratch_bytes;
  for (triton::Binary::Launch& launch : binary.launches)
    of_triton_.emplace_back(context_, std::move(launch));
}

void Module::load_native() {
  module_ = context_.load(image_);
  const auto [address, bytes] = context_.variable(module_, kLaunchTableName);
  std::vector<int64_t> numbers(bytes / sizeof(int64_t));
  context_.download(numbers.data(), address,
                    static_cast<int64_t>(numbers.size() * sizeof(int64_t)));
  table_ = LaunchTable::read(numbers);
  for (const LaunchTable::Launch& launch : table_.launches)
    kernels_.push_back(context_.kernel(module_, kernel_name(launch_count()), launch.shared_bytes));
}

void Module::enqueue(const std::vector<void*>& tensors, void* scratch, void* fault) {
  for (triton::Launcher& each : of_triton_) each.enqueue(tensors, scratch, fault);
  std::vector<void*> arguments;
  for (size_t i = 0; i < kernels_.size(); ++i) {
    const LaunchTable::Launch& launch = table_.launches[i];
    arguments = {fault};
    for (const int64_t each : launch.arguments)
      arguments.push_back(address_at(each, tensors, scratch));
    context_.launch(kernels_[i], launch.grid.blocks(launch.blocks, tensors), launch.threads,
                    launch.shared_bytes, arguments);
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
