#pragma once

#include <string>
#include <vector>

#include "kernels/hardware.h"

namespace tuneyard {

/// The devices of this machine that `selector` matches. One whose compiler is missing has an empty
/// `compiler`. Throws InputError, saying what there is, if there are none.
std::vector<Device> find_devices(const std::string& selector,
                                 const std::vector<std::string>& labels = {});

}  // namespace tuneyard
