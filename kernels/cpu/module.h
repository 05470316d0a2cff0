#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "kernels/cpu/thread_pool.h"
#include "support/files.h"

namespace tuneyard::cpu {

/// A compiled kernel, loaded into this process.
class Module {
 public:
  /// Throws Error.
  explicit Module(const Path& library);

  int64_t scratch_bytes() const { return scratch_bytes_; }
  /// The most that it uses at once.
  int threads() const { return threads_; }

  /// `tensors` has the inputs, then the outputs. `scratch` starts on a cache line. If a subscript
  /// was out of range, returns the number of its tensor.
  std::optional<int> run(void* const* tensors, std::byte* scratch, ThreadPool& pool) const {
    return run(tensors, scratch, ThreadPool::parallel_for, &pool);
  }
  std::optional<int> run(void* const* tensors, std::byte* scratch, ParallelFor* parallel,
                         void* pool) const {
    const int status = entry_(tensors, scratch, parallel, pool);
    return status == 0 ? std::nullopt : std::optional(status - 1);
  }

 private:
  using Entry = int(void* const* tensors, std::byte* scratch, ParallelFor* parallel, void* pool);

  std::shared_ptr<void> library_;
  Entry* entry_ = nullptr;
  int64_t scratch_bytes_ = 0;
  int threads_ = 1;
};

}  // namespace tuneyard::cpu
