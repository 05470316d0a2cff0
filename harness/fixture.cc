#include "harness/fixture.h"

#include <fmt/core.h>

#include "ir/bounded.h"

namespace tuneyard {

Fixture::Fixture(const Kernel& kernel, TrialMemory& memory, InputKind kind, GuardedMemory::Fit fit)
    : kernel_(kernel), memory_(memory), kind_(kind) {
  for (int id = 0; id < kernel.argument_count(); ++id)
    arguments_.push_back(tensors_.emplace_back(memory.allocate(kernel.tensors[id], fit))->data());
  if (kernel.bounded) add_numbers(*kernel.bounded);
}

void Fixture::add_numbers(const BoundedKernel& bounded) {
  Shape sizes;
  for (const BoundedSize& size : bounded.bounds())
    sizes.push_back(kernel_.tensors[size.input].shape[size.axis]);
  const auto instance = bounded.at(sizes);
  Kernel form = instance->form;
  std::copy_n(kernel_.tensors.begin(), kernel_.input_count, form.tensors.begin());
  numbers_ = bounded.numbers_for(*instance, form);
  for (int id = kernel_.input_count; const int64_t number : numbers_) {
    const TensorInfo& info = form.tensors[id];
    TrialTensor& scalar =
        *scalars_.emplace_back(memory_.allocate(info, GuardedMemory::Fit::Aligned));
    scalar.write([&](std::byte* to) { store_scalar(to, info.type, {number}); });
    scalar.seal();
    arguments_.insert(arguments_.begin() + id++, scalar.data());
  }
}

Random Fixture::random_for(uint64_t seed) const {
  return Random(2 * seed + (kind_ == InputKind::Whole ? 1 : 0));
}

uint64_t Fixture::poison_for(ScalarType type) const {
  // Any float with these bytes is NaN, though not one that arithmetic makes. A bool is 0 or 1.
  if (is_float(type)) return ~uint64_t{0};
  return kind_ == InputKind::Real ? 0xA5A5A5A5A5A5A5A5U : 0x6B6B6B6B6B6B6B6BU;
}

void Fixture::poison() {
  for (int id = kernel_.input_count; id < kernel_.argument_count(); ++id)
    tensor(id).fill(static_cast<uint8_t>(poison_for(kernel_.tensors[id].type)));
}

std::optional<std::string> Fixture::verify() {
  for (const auto& each : tensors_) {
    const std::string& name = each->info().name;
    if (!each->are_margins_intact()) return fmt::format("it wrote outside '{}'", name);
    if (!each->is_unchanged()) return fmt::format("it wrote to the input '{}'", name);
  }
  for (int id = kernel_.input_count; id < kernel_.argument_count(); ++id) {
    if (auto problem = find_fault(id)) return problem;
  }
  return std::nullopt;
}

}  // namespace tuneyard
