#include "executor/plan/station.h"

#include "executor/plan/machine.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard::plan {

Station::Station(LocalDevice device, const aten::LibTorch& library, bool has_library)
    : device_(std::move(device)),
      name_(name_of(device_)),
      library_(library),
      has_library_(!device_.gpu || (has_library && library.serves(name_))),
      context_(device_.gpu ? device_.gpu->attach() : nullptr) {}

template <typename Body>
void Station::with_context(const Body& body) {
  const std::lock_guard lock(turn_);
  const gpu::Visit visit(*context_, nullptr);
  body();
}

Memory Station::allocate(int64_t bytes) {
  if (has_library_) return library_.allocate(bytes, name_);
  gpu::Handle handle;
  try {
    with_context([&] { handle = context_->allocate(std::max<int64_t>(bytes, 1)); });
  } catch (const std::bad_alloc&) {
    throw Error("{} has less than {} free; set vram_budget_bytes", name_, format_bytes(bytes));
  }
  auto* data = static_cast<std::byte*>(handle.get());
  const auto release = [self = shared_from_this(), handle](void* /*data*/) mutable {
    try {
      self->with_context([&] { handle.reset(); });
    } catch (const Error& error) {
      log(LogLevel::Debug, "{}", error.what());
    }
  };
  handle.reset();
  return {data, {data, release}};
}

void Station::upload(std::byte* to, const std::byte* from, int64_t bytes) {
  if (bytes > 0) with_context([&] { context_->upload(to, from, bytes); });
}

void Station::download(std::byte* to, std::byte* from, int64_t bytes) {
  if (bytes > 0) with_context([&] { context_->download(to, from, bytes); });
}

void Station::synchronize() {
  if (context_) with_context([&] { context_->synchronize(); });
}

Memory Station::from_host(const Memory& memory, int64_t bytes) {
  if (!context_) return memory;
  Memory copy = allocate(bytes);
  upload(copy.data, memory.data, bytes);
  return copy;
}

Memory Station::to_host(const Memory& memory, int64_t bytes) {
  if (!context_) return memory;
  Memory copy = library_.allocate(bytes, "cpu");
  synchronize();
  download(copy.data, memory.data, bytes);
  return copy;
}

}  // namespace tuneyard::plan
