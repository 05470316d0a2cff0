// What --options means.
#pragma once

#include <string>
#include <vector>

#include "protocol/job.h"
#include "tools/cli/arguments.h"

namespace tuneyard::cli {

struct OptionChoice {
  Point point;
  /// "cached", "stale", "default", "naive", "random" or "given".
  std::string origin;
};

/// The stored winners for `device` if the options are "best", and else none.
std::vector<Answer> cached_winners(const Arguments& arguments, const Workload& workload,
                                   const std::string& device);

/// Throws InputError.
OptionChoice choose_options(const Arguments& arguments, const std::vector<Answer>& winners,
                            const HardwareClass& hardware, const Space& space);

}  // namespace tuneyard::cli
