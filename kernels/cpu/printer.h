#pragma once

#include <string>

#include "kernels/cpu/target.h"
#include "kernels/nest.h"

namespace tuneyard::cpu {

/// One C file with no includes, for GCC or Clang. It exports what kernels/cpu/module.h loads.
std::string print_c(const nest::Nest& nest, const Target& target);

}  // namespace tuneyard::cpu
