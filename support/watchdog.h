// A process that is killed runs no destructor, and a library has no business catching its host's
// signals. So what must not outlast this process is watched from outside it.
#pragma once

#include <sys/types.h>

#include <filesystem>

#include "support/descriptor.h"

namespace tuneyard {

/// A shell that waits for this process to end, however it does, and then cleans up. It does nothing
/// if this object goes first. Where it cannot be started, nothing is watched.
class Watchdog {
 public:
  /// Kills the process group of a child. It joins the group, so that the number stays taken.
  explicit Watchdog(pid_t group);
  /// Removes the folder.
  explicit Watchdog(const std::filesystem::path& folder);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  /// Has it clean up now, and waits for that.
  void trigger();

 private:
  void start(const char* script, const char* argument, pid_t group);

  pid_t id_ = 0;
  pid_t owner_ = 0;  // A forked copy of this object has no say.
  Descriptor lifeline_;
};

}  // namespace tuneyard
