// What a schedule may ask of a device and of its compiler.
#pragma once

#include <optional>
#include <vector>

#include "kernels/gpu/launch_plan.h"

namespace tuneyard::gpu {

/// What one thread needs for a stage, as far as that can be told before compiling.
struct ThreadUsage {
  int64_t held_registers = 0;   ///< For results, and for staged chunks on their way.
  int64_t registers = 0;        ///< An estimate of all.
  int64_t eager_registers = 0;  ///< The same, if all the unrolled steps load first, as on AMD's.
  int64_t code = 0;             ///< Operations in the unrolled source.
};

ThreadUsage usage_of(const Stage& stage, const StagePlan& plan);

/// The product of `counts` over the axes that `expr` uses.
double over_axes(const ExprPtr& expr, const Shape& counts);

/// The different reads of `expr` that do not go through a staged tile.
std::vector<ExprPtr> unstaged_reads(const ExprPtr& expr, const std::vector<StagedTile>& staged);

/// Whether the unrolled code is of a size that compiles in seconds.
bool compiles_quickly(const Stage& stage, const StagePlan& plan);

/// The first limit that `schedule` breaks. `knobs` are bound to it, and `naive` to the naive one.
std::optional<Violation> violation_of(const Lowered& lowered, const Schedule& schedule,
                                      const Knobs& knobs, const Point& naive);

}  // namespace tuneyard::gpu
