// A Jetson has no NVML to speak of. Its power mode and clock policy are in files.
#pragma once

#include <map>
#include <string>

namespace tuneyard::cuda {

/// Fields of the hardware class; none on any other machine.
std::map<std::string, std::string> jetson_settings();

}  // namespace tuneyard::cuda
