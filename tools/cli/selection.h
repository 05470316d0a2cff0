// Which winners a cache command means.
#pragma once

#include <functional>

#include "cache/records.h"
#include "tools/cli/arguments.h"

namespace tuneyard::cli {

/// Empty if the arguments do not narrow anything down. Throws InputError.
std::function<bool(const WinnerRecord&)> selection_of(const Arguments& arguments);

/// Those of `records` that it selects.
std::vector<WinnerRecord> selected(std::vector<WinnerRecord> records, const Arguments& arguments);

/// Says so.
Exit nothing_matches(const Arguments& arguments);

}  // namespace tuneyard::cli
