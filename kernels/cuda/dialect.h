#pragma once

#include "kernels/gpu/dialect.h"

namespace tuneyard::cuda {

const gpu::Dialect& dialect();

}  // namespace tuneyard::cuda
