// The threads that kernels run on in a user's program. Two pools that spin would fight for the
// cores, so they are OpenMP's if the process has it, as one with PyTorch does.
#pragma once

#include <functional>

#include "kernels/cpu/thread_pool.h"

namespace tuneyard::cpu {

/// A `ParallelFor` that needs no `pool`. It uses no more threads than OpenMP has been allowed. Safe
/// from several threads, and after a fork.
void run_on_host_threads(void* pool, int threads, long tasks, TaskFunction* run, void* frame);

/// Keeps OpenMP's threads at hand for all of `body`'s calls of `run_on_host_threads`, which spares
/// each two barriers. Any other use of OpenMP in `body` gets one thread.
void with_host_threads(const std::function<void()>& body);

}  // namespace tuneyard::cpu
