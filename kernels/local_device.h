// The devices of this machine.
#pragma once

#include <string>
#include <vector>

#include "kernels/gpu/vendor.h"

namespace tuneyard {

/// With what it takes to reach it.
struct LocalDevice : Device {
  std::optional<gpu::Gpu> gpu;  ///< Nothing for the CPU.

  WorkerDevice for_worker() const;
};

/// The devices of one back end: "cpu", "cuda" or "hip". One whose compiler is missing has an empty
/// `compiler`. Throws Error with what is missing if there are none.
std::vector<LocalDevice> devices_of(const std::string& backend);

/// The devices of this machine that `selector` matches, the CPU first. Throws InputError, saying
/// what there is and what is missing, if there are none.
std::vector<LocalDevice> find_devices(const std::string& selector,
                                      const std::vector<std::string>& labels = {});

/// The same, among those of `backends`.
std::vector<LocalDevice> find_devices_for(const Backends& backends, const std::string& selector);

/// Removes those that have no compiler, with a warning. Throws Error if that leaves none.
void keep_devices_with_compilers(std::vector<LocalDevice>& devices);

}  // namespace tuneyard
