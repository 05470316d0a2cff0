// The processors that this process may use. Under OMP_PROC_BIND those are more than its threads'
// affinity shows: OpenMP pins the first thread, and every thread and child inherits that.
#pragma once

#include <sched.h>

#include <cstdint>
#include <vector>

namespace tuneyard {

/// This thread's affinity or, if OpenMP has pinned it, all of OpenMP's places.
cpu_set_t allowed_mask();
/// The same, by the numbers of the logical processors.
std::vector<int64_t> allowed_processors();

/// Lets a thread that we have started run on all of them.
void unpin_this_thread();

}  // namespace tuneyard
