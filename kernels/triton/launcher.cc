#include "kernels/triton/launcher.h"

#include "kernels/gpu/module.h"

namespace tuneyard::triton {

Launcher::Launcher(gpu::Context& context, Binary::Launch launch)
    : context_(context),
      launch_(std::move(launch)),
      module_(context.load(launch_.image)),
      kernel_(context.kernel(module_, launch_.name, launch_.shared_bytes)),
      slots_(launch_.arguments.size()) {
  parameters_.push_back(static_cast<void*>(&fault_));
  for (size_t i = 0; i < slots_.size(); ++i) {
    Slot& slot = slots_[i];
    std::optional<gpu::TensorMapLayout>& layout = launch_.arguments[i].layout;
    if (!layout) {
      parameters_.push_back(static_cast<void*>(&slot.address));
      continue;
    }
    // A descriptor is its tensor map, then its shape in 32 bits, then its strides in 64.
    parameters_.push_back(&slot.map);
    for (size_t axis = 0; axis < layout->axes.size(); ++axis) {
      slot.shape.at(axis) = static_cast<int32_t>(layout->axes[axis].extent);
      parameters_.push_back(&slot.shape.at(axis));
    }
    for (gpu::TensorMapLayout::Axis& axis : layout->axes) parameters_.push_back(&axis.stride);
  }
  // Every kernel ends with pointers to Triton's global and profile scratch, though ours use
  // neither.
  parameters_.insert(parameters_.end(), 2, static_cast<void*>(&no_scratch_));
}

void Launcher::enqueue(const std::vector<void*>& tensors, void* scratch, void* fault) {
  fault_ = fault;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const auto& [place, layout] = launch_.arguments[i];
    void* address = gpu::address_at(place, tensors, scratch);
    if (layout && address != slots_[i].address)
      slots_[i].map = context_.encode_tensor_map(*layout, address);
    slots_[i].address = address;
  }
  const int64_t blocks = launch_.grid.blocks(launch_.blocks, tensors);
  // The driver copies the values, so a graph keeps the maps as they are now.
  context_.launch(kernel_, {{blocks, 1, 1}, {launch_.threads, 1, 1}, launch_.shared_bytes},
                  parameters_.data());
}

}  // namespace tuneyard::triton
