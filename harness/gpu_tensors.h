#pragma once

#include "harness/gpu_instruments.h"
#include "harness/trial_tensor.h"

namespace tuneyard {

/// Trial tensors on the GPU of `instruments`, which must outlive it. A GPU's pages are too large to
/// guard with, so they lie between margins. Those that are not `Fit::Aligned` have none, so that a
/// memory checker notices even a read.
std::unique_ptr<TrialMemory> make_gpu_memory(GpuInstruments& instruments);

}  // namespace tuneyard
