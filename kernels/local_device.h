#pragma once

#include <optional>

#include "kernels/gpu/vendor.h"
#include "kernels/hardware.h"

namespace tuneyard {

/// A device of this machine, with what it takes to reach it.
struct LocalDevice : Device {
  std::optional<gpu::Gpu> gpu;  ///< Nothing for the CPU.
};

}  // namespace tuneyard
