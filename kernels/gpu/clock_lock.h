// NVIDIA's driver does not tell whether `nvidia-smi -lgc` has locked a GPU's clock, so that is
// found by watching the clock under a light load.
#pragma once

#include <optional>

#include "kernels/gpu/vendor.h"

namespace tuneyard::gpu {

/// Nothing if the clock is free. A process observes each GPU once, which for an idle one means
/// opening it for a moment. Safe from several threads.
std::optional<int> locked_megahertz(const Gpu& gpu);

/// Observes it again if its clock suggests a change. For whoever has just used the device, and has
/// it to itself.
void recheck_clock_lock(const Gpu& gpu);

}  // namespace tuneyard::gpu
