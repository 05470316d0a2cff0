#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tuneyard::emulator {

/// Finds two threads that use a byte of shared memory with no barrier between them, one of them to
/// write, whichever way round they happen to run.
class RaceDetector {
 public:
  static constexpr int16_t kSeveral = -1;

  explicit RaceDetector(size_t bytes) : uses_(bytes) {}

  void pass_barrier() { ++epoch_; }
  /// Returns the race, if this makes one.
  std::optional<std::string> use(size_t offset, size_t bytes, int16_t thread, bool writes);

 private:
  struct Use {
    uint32_t epoch = 0;
    int16_t thread = 0;
    bool has_written = false;
  };

  std::vector<Use> uses_;
  uint32_t epoch_ = 1;
};

}  // namespace tuneyard::emulator
