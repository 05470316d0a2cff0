#pragma once

#include <optional>
#include <stop_token>

#include "support/files.h"

namespace tuneyard {

/// Held while a worker uses this machine's CPU: shared to compile, and exclusive to measure. It
/// reaches all workers that run on the same processors, whoever started them. Anyone could sit on
/// it, so after a long wait the worker goes ahead, and relies on noticing the disturbance.
class DeviceLock {
 public:
  DeviceLock(FileLock::Mode mode, const std::stop_token& stop);

 private:
  std::optional<FileLock> lock_;
};

}  // namespace tuneyard
