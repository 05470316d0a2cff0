#include "tests/emulator/core/device_memory.h"

#include <sys/mman.h>

#include <cstring>

#include "tests/emulator/core/machine.h"

namespace tuneyard::emulator {
namespace {

constexpr size_t kAlignment = 256;

void* mapping_of(const char* address) { return const_cast<char*>(address) - kAlignment; }

}  // namespace

DeviceMemory::~DeviceMemory() {
  while (!sizes_.empty()) free(const_cast<char*>(sizes_.begin()->first));
}

void* DeviceMemory::allocate(size_t bytes) {
  if (static_cast<double>(used_ + bytes) > control_number("memory_bytes", 4e9)) return nullptr;
  void* mapping =
      mmap(nullptr, bytes + kAlignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  std::memset(mapping, 0xCD, bytes + kAlignment);  // Fresh memory is not zero.
  mprotect(mapping, bytes + kAlignment, PROT_NONE);
  char* address = static_cast<char*>(mapping) + kAlignment;
  sizes_[address] = bytes;
  used_ += bytes;
  return address;
}

bool DeviceMemory::free(void* address) {
  const auto entry = sizes_.extract(static_cast<char*>(address));
  if (!entry) return false;
  munmap(mapping_of(entry.key()), entry.mapped() + kAlignment);
  used_ -= entry.mapped();
  return true;
}

bool DeviceMemory::holds(const void* address, size_t bytes) const {
  const auto* first = static_cast<const char*>(address);
  const auto below = sizes_.lower_bound(first);
  return below != sizes_.end() &&
         static_cast<size_t>(first - below->first) + bytes <= below->second;
}

std::span<char> DeviceMemory::allocation_at(const void* address) const {
  if (!holds(address, 1)) return {};
  const auto [start, bytes] = *sizes_.lower_bound(static_cast<const char*>(address));
  return {const_cast<char*>(start), bytes};
}

void DeviceMemory::protect(int protection) const {
  for (const auto& [address, bytes] : sizes_)
    mprotect(mapping_of(address), bytes + kAlignment, protection);
}

DeviceMemory::Access::Access(const DeviceMemory& memory) : memory_(memory) {
  memory.protect(PROT_READ | PROT_WRITE);
}

DeviceMemory::Access::~Access() { memory_.protect(PROT_NONE); }

}  // namespace tuneyard::emulator
