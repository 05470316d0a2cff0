// The least time that this CPU's arithmetic and its memory allow for some work, just now.
#pragma once

#include <span>

#include "harness/sampler.h"

namespace tuneyard {

/// Times independent multiply-adds, and reading `memory` from wherever it lies. The one sample is
/// the longer of the two. There is none if other processes got in the way.
Measurement time_roofline(double multiply_adds, std::span<const std::span<const std::byte>> memory,
                          cpu::ThreadPool& pool, const SamplingPlan& plan, CacheFlusher* flusher);

}  // namespace tuneyard
