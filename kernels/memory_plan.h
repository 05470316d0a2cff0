// Places a nest's temporaries in one block of scratch memory.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/nest.h"

namespace tuneyard::nest {

/// The block holds the shared buffers, and then a private part for each thread.
struct MemoryPlan {
  /// By buffer: from the start of the block, or of a thread's part.
  std::vector<int64_t> offsets;
  int64_t shared_bytes = 0;
  int64_t private_bytes = 0;
  int threads = 1;

  int64_t total_bytes() const { return shared_bytes + threads * private_bytes; }
};

/// Buffers start on cache lines, and those that no phase has in common share their memory.
MemoryPlan plan_memory(const Nest& nest);

}  // namespace tuneyard::nest
