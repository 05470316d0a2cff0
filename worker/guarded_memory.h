#pragma once

#include <cstddef>
#include <cstdint>

namespace tuneyard {

/// Memory between two pages that cannot be touched. It ends as near the second as its alignment
/// allows, and the slack around it holds a pattern, so that a stray access faults or shows.
class GuardedMemory {
 public:
  /// Throws std::bad_alloc.
  GuardedMemory(int64_t bytes, int64_t alignment);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

  std::byte* data() const { return data_; }
  int64_t size() const { return bytes_; }

  void make_read_only();
  bool is_slack_intact() const;

 private:
  int64_t bytes_;
  int64_t page_;
  int64_t usable_;
  std::byte* mapping_ = nullptr;
  std::byte* data_ = nullptr;
};

}  // namespace tuneyard
