// Computing a pointwise stage at the places where it is read.
#pragma once

#include "kernels/pipeline.h"

namespace tuneyard {

/// Whether `stage` can go into all its readers, leaving them at a size that compiles quickly.
bool can_inline(const Pipeline& pipeline, int stage);

/// Puts `stage` into its readers. It stays in the list, unread.
void inline_stage(Pipeline& pipeline, int stage);

/// Inlines and removes the stages for which that repeats no work, so that there is no choice to
/// make.
void inline_free_stages(Pipeline& pipeline);

}  // namespace tuneyard
