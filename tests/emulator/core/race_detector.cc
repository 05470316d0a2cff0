#include "tests/emulator/core/race_detector.h"

#include <fmt/core.h>

namespace tuneyard::emulator {

std::optional<std::string> RaceDetector::use(size_t offset, size_t bytes, int16_t thread,
                                             bool writes) {
  for (size_t byte = offset; byte < offset + bytes; ++byte) {
    Use& last = uses_[byte];
    if (last.epoch != epoch_) last = {epoch_, thread, false};
    const bool is_alone = last.thread == thread && thread != kSeveral;
    if (!is_alone && (writes || last.has_written)) {
      return fmt::format(
          "a race on byte {} of shared memory, which another thread has {} since the last barrier",
          byte, last.has_written ? "written" : "read");
    }
    last = {epoch_, is_alone ? thread : kSeveral, last.has_written || writes};
  }
  return std::nullopt;
}

}  // namespace tuneyard::emulator
