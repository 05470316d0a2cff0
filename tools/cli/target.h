// What --target means.
#pragma once

#include <string>

#include "kernels/hardware.h"

namespace tuneyard::cli {

/// This machine's CPU, perhaps with another instruction set; its first GPU of a back end; or a
/// typical GPU of an architecture. Throws InputError.
HardwareClass hardware_for_target(const std::string& target);

}  // namespace tuneyard::cli
