// What --options means.
#pragma once

#include <string>

#include "ir/workload.h"
#include "kernels/hardware.h"
#include "kernels/space.h"
#include "tools/cli/arguments.h"

namespace tuneyard::cli {

struct OptionChoice {
  Point point;
  /// "cached", "stale", "default", "naive", "random" or "given".
  std::string origin;
};

/// Throws InputError.
OptionChoice choose_options(const Arguments& arguments, const Workload& workload,
                            const HardwareClass& hardware, const Space& space);

}  // namespace tuneyard::cli
