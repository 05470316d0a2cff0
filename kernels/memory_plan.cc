#include "kernels/memory_plan.h"

#include <algorithm>
#include <map>

namespace tuneyard::nest {
namespace {

constexpr int64_t kPage = 4096;

/// Places the buffers of one kind first fit, in the order that they come to life.
int64_t place(const Nest& nest, Storage storage, std::vector<int64_t>& offsets) {
  std::map<int, int> last_phase;
  for (int phase = 0; phase < count_of(nest.phases); ++phase) {
    for (const int buffer : nest.phases[phase].buffers) last_phase[buffer] = phase;
  }
  const auto bytes = [&](int buffer) { return round_up(nest.buffers[buffer].bytes, kCacheLine); };
  std::map<int64_t, int> live;  // By offset.
  int64_t total = 0;
  for (int phase = 0; phase < count_of(nest.phases); ++phase) {
    std::erase_if(live, [&](const auto& placed) { return last_phase[placed.second] < phase; });
    for (const int buffer : nest.phases[phase].buffers) {
      if (nest.buffers[buffer].storage != storage || offsets[buffer] >= 0) continue;
      int64_t offset = 0;
      for (const auto& [start, other] : live) {
        if (offset + bytes(buffer) <= start) break;
        offset = start + bytes(other);
      }
      live[offset] = buffer;
      offsets[buffer] = offset;
      total = std::max(total, offset + bytes(buffer));
    }
  }
  // Whole pages keep one thread's prefetches out of another's memory.
  return round_up(total, kPage);
}

}  // namespace

MemoryPlan plan_memory(const Nest& nest) {
  MemoryPlan plan{.offsets = std::vector<int64_t>(nest.buffers.size(), -1)};
  plan.shared_bytes = place(nest, Storage::Scratch, plan.offsets);
  plan.private_bytes = place(nest, Storage::Private, plan.offsets);
  for (const Phase& phase : nest.phases) plan.threads = std::max(plan.threads, phase.threads);
  return plan;
}

}  // namespace tuneyard::nest
