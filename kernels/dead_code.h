#pragma once

#include "kernels/nest.h"

namespace tuneyard::nest {

/// Removes the definitions that nothing uses, so that a scheduler can ask for values before it
/// knows whether it needs them.
void remove_dead_code(Nest& nest);

}  // namespace tuneyard::nest
