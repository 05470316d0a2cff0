// Runs a launch of Triton's in its interpreter, which is a Python child of this process.
#pragma once

#include "tests/emulator/core/grid.h"
#include "tests/emulator/core/triton_image.h"

namespace tuneyard::emulator {

/// Starts it, unless that has been done. A first launch that had to would be cut off as too slow.
void await_interpreter();

/// The kernel can reach only the allocations into which its arguments point. One at a time in a
/// process.
std::optional<Fault> interpret_triton(const TritonImage& image, const Launch& launch,
                                      const DeviceMemory& memory);

}  // namespace tuneyard::emulator
