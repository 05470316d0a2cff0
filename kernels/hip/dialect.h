#pragma once

#include "kernels/gpu/dialect.h"

namespace tuneyard::hip {

const gpu::Dialect& dialect();

}  // namespace tuneyard::hip
