#pragma once

#include <cstddef>
#include <cstdint>

namespace tuneyard {

/// Memory between two pages that cannot be touched. The slack around it holds a pattern, so that
/// a stray access faults or shows.
class GuardedMemory {
 public:
  enum class Fit : uint8_t {
    /// It ends right at the second page.
    Tight,
    /// It starts on a cache line, and a vector's length is left after it: a partial vector that
    /// reaches over a forbidden page is slow, although it does not fault.
    Aligned,
    /// It starts on a cache line, and its last one ends at the second page.
    Snug,
  };

  /// Throws std::bad_alloc.
  GuardedMemory(int64_t bytes, Fit fit);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

  std::byte* data() const { return data_; }
  int64_t size() const { return bytes_; }

  void make_read_only();
  /// For memory of which only scattered places are touched.
  void keep_pages_small();
  bool is_slack_intact() const;

 private:
  int64_t bytes_;
  int64_t page_;
  int64_t usable_;
  std::byte* mapping_ = nullptr;
  std::byte* data_ = nullptr;
};

}  // namespace tuneyard
