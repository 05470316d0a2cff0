// From a schedule to a tile program, from that to a loop nest, and from that to C.
#pragma once

#include <string>

#include "kernels/cpu/schedule.h"
#include "kernels/nest.h"

namespace tuneyard::cpu {

/// The `number` of a minimum or a maximum of floats whose second operand is a constant.
inline constexpr int64_t kBoundIsNonzero = 1;
inline constexpr int64_t kBoundIsZero = 2;

/// A launch's workers are its threads.
tile::Program tile_program(const Lowered& lowered, const Schedule& schedule);

/// A program whose one launch is sweep `number`, with its blocks and the layout of its locals.
tile::Program sweep_alone(const Lowered& lowered, int number, const SweepSchedule& sweep);
/// The program's, with one tile for each of a launch's locals.
std::vector<TensorInfo> buffers_in(const tile::Program& program, const tile::Launch& launch);
/// For an operation that has no options, and covers `tile` at a time.
StageSchedule plain_schedule(const Stage& stage, const std::vector<TensorInfo>& buffers,
                             const Shape& tile, const Target& target);

/// A choice that cannot apply beside the others, such as overlapping the tiles of a sum that is
/// carried in memory, gives way to the nearest that can.
nest::Nest build_nest(const tile::Program& program, const Schedule& schedule, const Target& target);

/// One C file with no includes, for GCC or Clang. It exports what kernels/cpu/module.h loads.
std::string print_c(const nest::Nest& nest, const Target& target);

}  // namespace tuneyard::cpu
