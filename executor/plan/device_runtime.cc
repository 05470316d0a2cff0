#include "executor/plan/device_runtime.h"

#include <algorithm>

#include "executor/plan/machine.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard::plan {

DeviceRuntime::DeviceRuntime(LocalDevice device, const aten::LibTorch& library)
    : device_(std::move(device)),
      name_(name_of(device_)),
      library_(library),
      has_library_(library.serves(name_)),
      context_(device_.gpu ? device_.gpu->attach() : nullptr) {}

DeviceRuntime::~DeviceRuntime() {
  if (spare_.empty() && captured_.empty()) return;
  try {
    with_context(nullptr, [&] {
      spare_.clear();
      captured_.clear();
    });
  } catch (const Error& error) {
    log(LogLevel::Debug, "{}", error.what());
  }
}

template <typename Body>
void DeviceRuntime::with_context(void* stream, const Body& body) {
  const std::lock_guard lock(turn_);
  const gpu::ContextScope scope(*context_, stream);
  body();
}

void* DeviceRuntime::current_stream() const {
  return context_ && has_library_ ? library_.current_stream(name_) : nullptr;
}

std::shared_ptr<void> DeviceRuntime::enter_stream(void* stream) const {
  return context_ && has_library_ ? library_.enter_stream(name_, stream) : nullptr;
}

bool DeviceRuntime::is_capturing(void* stream) {
  bool answer = false;
  if (context_) with_context(stream, [&] { answer = context_->is_capturing(); });
  return answer;
}

gpu::Handle DeviceRuntime::allocate_in_driver(int64_t bytes) {
  for (;; spare_.clear()) {
    try {
      return context_->allocate(std::max<int64_t>(bytes, 1));
    } catch (const std::bad_alloc&) {
      if (spare_.empty())
        throw Error("{} has less than {} free; set vram_budget_bytes", name_, format_bytes(bytes));
    }
  }
}

Memory DeviceRuntime::allocate(int64_t bytes) {
  if (has_library_) return library_.allocate(bytes, name_);
  gpu::Handle handle;
  with_context(nullptr, [&] { handle = allocate_in_driver(bytes); });
  auto* data = static_cast<std::byte*>(handle.get());
  auto release = [self = shared_from_this(), handle = std::move(handle)](void* /*data*/) mutable {
    try {
      self->with_context(nullptr, [&] { handle.reset(); });
    } catch (const Error& error) {
      log(LogLevel::Debug, "{}", error.what());
    }
  };
  return {data, {data, std::move(release)}};
}

Memory DeviceRuntime::allocate(int64_t bytes, const Call& call) {
  if (context_ && call.allocate != nullptr)
    return {static_cast<std::byte*>((*call.allocate)(std::max<int64_t>(bytes, 1)))};
  return has_library_ ? library_.allocate(bytes, name_) : reuse(bytes, call.stream);
}

// Work on one stream runs in order, so a block may go to the next call while this one is queued.
Memory DeviceRuntime::reuse(int64_t bytes, void* stream) {
  const BlockKind kind{stream, gpu::thread_of(stream), bytes};
  gpu::Handle block;
  bool is_captured = false;
  with_context(stream, [&] {
    is_captured = context_->is_capturing();
    if (auto spare = spare_.extract(kind)) {
      block = std::move(spare.mapped());
    } else if (is_captured) {
      throw InputError(
          "make this call once on the stream and drop its results before capturing it, or give an "
          "allocator");
    } else {
      block = allocate_in_driver(bytes);
    }
    if (is_captured) captured_.push_back(block);
  });
  auto* data = static_cast<std::byte*>(block.get());
  if (is_captured) return {data, shared_from_this()};
  auto give_back = [self = shared_from_this(), kind, block = std::move(block)](void*) mutable {
    const std::lock_guard lock(self->turn_);
    self->spare_.emplace(kind, std::move(block));
  };
  return {data, {data, std::move(give_back)}};
}

void DeviceRuntime::fill(std::byte* to, uint8_t value, int64_t bytes, void* stream) {
  if (!context_) {
    std::fill_n(to, bytes, std::byte{value});
  } else if (bytes > 0) {
    with_context(stream, [&] { context_->fill(to, value, bytes); });
  }
}

void DeviceRuntime::upload(std::byte* to, const std::byte* from, int64_t bytes, void* stream) {
  if (bytes > 0) with_context(stream, [&] { context_->upload(to, from, bytes); });
}

void DeviceRuntime::download(std::byte* to, std::byte* from, int64_t bytes, void* stream) {
  if (bytes > 0) with_context(stream, [&] { context_->download(to, from, bytes); });
}

void DeviceRuntime::synchronize(void* stream) {
  if (context_) with_context(stream, [&] { context_->synchronize(); });
}

void DeviceRuntime::synchronize_device() {
  if (context_) with_context(nullptr, [&] { context_->synchronize_device(); });
}

Memory DeviceRuntime::from_host(const Memory& memory, int64_t bytes) {
  if (!context_) return memory;
  Memory copy = allocate(bytes);
  upload(copy.data, memory.data, bytes, current_stream());
  return copy;
}

Memory DeviceRuntime::to_host(const Memory& memory, int64_t bytes) {
  if (!context_) return memory;
  Memory copy = library_.allocate(bytes, "cpu");
  synchronize_device();
  download(copy.data, memory.data, bytes, current_stream());
  return copy;
}

}  // namespace tuneyard::plan
