#include "worker/device_lock.h"

#include "support/clock.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/log.h"
#include "support/processors.h"
#include "support/text.h"

namespace tuneyard {

DeviceLock::DeviceLock(FileLock::Mode mode, const std::stop_token& stop)
    : DeviceLock("cpu", join(allowed_processors()), mode, stop) {}

DeviceLock::DeviceLock(const std::string& serial, const std::stop_token& stop)
    : DeviceLock("gpu", serial, FileLock::Mode::Exclusive, stop) {}

DeviceLock::DeviceLock(const std::string& kind, const std::string& name, FileLock::Mode mode,
                       const std::stop_token& stop) {
  constexpr double kLongestWait = 60;
  const double deadline = monotonic_seconds() + kLongestWait;
  // Not TMPDIR, which differs between users.
  const std::string stem = fmt::format("/tmp/tuneyard-{}-{}", kind, digest(name).substr(0, 12));
  try {
    // Whoever waits holds the queue, so that a stream of compiles cannot starve a measurement.
    FileLock queue(stem + ".queue");
    queue.lock(FileLock::Mode::Exclusive, deadline, stop);
    if (!lock_.emplace(stem + ".lock").lock(mode, deadline, stop) && !stop.stop_requested()) {
      log(LogLevel::Warning, "another worker has held the {} for {}; going ahead", kind,
          format_seconds(kLongestWait));
    }
  } catch (const Error& error) {
    log(LogLevel::Debug, "{}", error.what());
  }
}

}  // namespace tuneyard
