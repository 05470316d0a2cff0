#pragma once

#include <optional>
#include <stop_token>

#include "support/files.h"

namespace tuneyard {

/// Held while a worker uses a device: exclusive to measure on it, and for the CPU, shared to do
/// anything else. It reaches all workers on the machine, whoever started them. Anyone could sit on
/// it, so after a long wait the worker goes ahead, and relies on noticing the disturbance.
class DeviceLock {
 public:
  /// For the processors that this process may run on.
  DeviceLock(FileLock::Mode mode, const std::stop_token& stop);
  /// For the GPU with that serial.
  DeviceLock(const std::string& serial, const std::stop_token& stop);

 private:
  DeviceLock(const std::string& kind, const std::string& name, FileLock::Mode mode,
             const std::stop_token& stop);

  std::optional<FileLock> lock_;
};

}  // namespace tuneyard
