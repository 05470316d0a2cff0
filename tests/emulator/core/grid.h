// Runs a kernel with a fiber for each thread, one block at a time. Blocks, warps and threads go in
// an order that changes from launch to launch and from barrier to barrier, and each warp runs as
// far as it can before the next one starts.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "tests/emulator/core/device_memory.h"
#include "tests/emulator/core/status.h"

namespace tuneyard::emulator {

struct Dimensions {
  unsigned x, y, z;

  int64_t count() const { return int64_t{x} * y * z; }
};

struct Launch {
  void (*entry)(void**) = nullptr;
  void** arguments = nullptr;
  Dimensions grid{1, 1, 1};
  Dimensions block{1, 1, 1};
  int warp = 32;
  int64_t shared_bytes = 0;
  uint64_t seed = 0;
  std::span<char> statics;  ///< The module's variables that are shared memory.
};

struct Outcome {
  std::optional<Fault> fault;
  int64_t cycles = 0;  ///< That the kernel has watched go by on its clock.
};

/// One at a time in a process.
Outcome run_grid(const Launch& launch, const DeviceMemory& memory);

// For the kernel's thread that is running.

/// Ends the launch.
[[noreturn]] void raise_fault(Status status, const std::string& detail);

/// Gets what each thread of the warp passed to `meet_warp`, in order.
using WarpOperation = void (*)(std::span<void* const> lanes, int variant);
/// Waits for the rest of the warp, for which `operation` then runs once.
void meet_warp(WarpOperation operation, int variant, void* mine);

/// Checks a read of shared memory by a whole warp, and returns where the bytes are.
const void* read_shared_as_warp(uint64_t offset, size_t bytes);

}  // namespace tuneyard::emulator
