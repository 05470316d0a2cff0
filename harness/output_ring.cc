#include "harness/output_ring.h"

#include "kernels/cpu/host.h"
#include "support/numbers.h"

namespace tuneyard {
namespace {

/// A loop holds its last result while it makes the next, and glibc does not hand a freed aligned
/// block straight back.
constexpr int kOutputSets = 3;
constexpr int64_t kNearestCacheBytes = int64_t{32} << 10;

}  // namespace

bool OutputRing::matters_to(const Kernel& kernel) {
  int64_t bytes = 0;
  for (int id = kernel.input_count; id < kernel.argument_count(); ++id)
    bytes += kernel.tensors[id].bytes();
  return kOutputSets * bytes > kNearestCacheBytes && bytes < cpu::last_level_cache_bytes();
}

OutputRing::OutputRing(const Fixture& fixture) : arguments_(kOutputSets, fixture.arguments()) {
  const Kernel& kernel = fixture.kernel();
  const int numbers = count_of(fixture.numbers());
  for (int set = 1; set < kOutputSets; ++set) {
    for (int id = kernel.input_count; id < kernel.argument_count(); ++id) {
      TrialTensor& output = *spare_.emplace_back(
          host_memory().allocate(kernel.tensors[id], GuardedMemory::Fit::Aligned));
      output.fill(0);  // Or its page faults would be timed.
      arguments_[set][numbers + id] = output.data();
    }
  }
}

const std::vector<void*>& OutputRing::next() { return arguments_[calls_++ % kOutputSets]; }

}  // namespace tuneyard
