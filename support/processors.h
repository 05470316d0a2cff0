// The processors that this process may use. Under OMP_PROC_BIND those are more than its threads'
// affinity shows: OpenMP pins the first thread, and every thread and child inherits that.
#pragma once

#include <sched.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace tuneyard {

/// By their logical numbers: this thread's affinity or, if OpenMP has pinned it, all of its places.
std::vector<int64_t> allowed_processors();

/// Made by a thread that starts another thread or a process, which then applies it to itself.
class Unpinning {
 public:
  Unpinning();

  /// Nothing unless OpenMP has pinned the thread that made this.
  const std::optional<cpu_set_t>& all_places() const { return all_places_; }
  /// It is safe between fork and exec.
  void apply() const {
    if (all_places_) sched_setaffinity(0, sizeof *all_places_, &*all_places_);
  }

 private:
  std::optional<cpu_set_t> all_places_;
};

}  // namespace tuneyard
