// From a schedule to a loop nest, and from that to C.
#pragma once

#include <string>

#include "kernels/cpu/schedule.h"
#include "kernels/cpu/target.h"
#include "kernels/nest.h"

namespace tuneyard::cpu {

/// The loop nest for a kernel under a schedule. A choice that cannot apply beside the others, such
/// as overlapping the tiles of a sum that is carried in memory, gives way to the nearest that can.
nest::Nest build_nest(const Fusion& fusion, const Schedule& schedule, const Target& target);

/// One C file with no includes, for GCC or Clang. It exports what kernels/cpu/module.h loads.
std::string print_c(const nest::Nest& nest, const Target& target);

}  // namespace tuneyard::cpu
