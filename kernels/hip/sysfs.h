// An AMD GPU's state, from the files of the amdgpu driver.
#pragma once

#include <memory>
#include <string>

#include "kernels/gpu/vendor.h"

namespace tuneyard::hip {

/// `bus` is a PCI address, and `architecture` has its features, as in "gfx90a:sramecc+:xnack-".
std::shared_ptr<const gpu::Monitor> make_monitor(const std::string& bus,
                                                 const std::string& architecture);

}  // namespace tuneyard::hip
