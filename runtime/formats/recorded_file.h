// A measured search space as a CSV file: a column for each parameter, `time_ms`, which is empty for
// a failure, and perhaps `status`.
#pragma once

#include <memory>

#include "support/files.h"
#include "tuner/replay.h"

namespace tuneyard {

/// Throws InputError, with the line.
std::unique_ptr<RecordedSpace> read_recorded_space(const Path& file);

}  // namespace tuneyard
