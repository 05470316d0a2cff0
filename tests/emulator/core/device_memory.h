#pragma once

#include <cstddef>
#include <map>
#include <span>

namespace tuneyard::emulator {

/// A device's allocations. Host code faults if it touches them, unless it holds an `Access`.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory();

  /// Null if the device is full. It starts on 256 bytes, as the drivers' does, and on no more.
  void* allocate(size_t bytes);
  bool free(void* address);
  /// Whether one allocation has all of these bytes.
  bool holds(const void* address, size_t bytes) const;
  /// Empty if there is none.
  std::span<char> allocation_at(const void* address) const;

  class Access {
   public:
    explicit Access(const DeviceMemory& memory);
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access();

   private:
    const DeviceMemory& memory_;
  };

 private:
  void protect(int protection) const;

  std::map<const char*, size_t, std::greater<>> sizes_;
  size_t used_ = 0;
};

}  // namespace tuneyard::emulator
