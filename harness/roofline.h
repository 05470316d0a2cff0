// The least time that this CPU's arithmetic and its memory allow for a kernel, just now.
#pragma once

#include "harness/fixture.h"
#include "harness/sampler.h"

namespace tuneyard {

/// Times independent multiply-adds, and reading the fixture's tensors, each for the kernel's least
/// work. The one sample is the longer of the two. There is none if other processes got in the way,
/// or if it is too short to mean much.
Measurement time_roofline(const Fixture& fixture, cpu::ThreadPool& pool, const SamplingPlan& plan,
                          CacheFlusher* flusher);

}  // namespace tuneyard
