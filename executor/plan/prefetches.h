// Turns a plan's choice of streamed weights into steps.
#pragma once

#include "executor/plan/program.h"

namespace tuneyard::plan {

/// Before it, a step reads a streamed weight's buffer on the host. After it, the step reads a
/// window, which a prefetch fills as early as the place's `window_bytes` allow. It comes before
/// buffers get their readers. Throws InputError if the plan streams what cannot be.
void add_prefetches(Program& program, const Lowerings& lowerings);

/// Whether `place` can stream the root: from the host if it is a GPU, and else from a file.
bool can_stream(const Lowerings& lowerings, const Machine& machine, int root, int place);

}  // namespace tuneyard::plan
