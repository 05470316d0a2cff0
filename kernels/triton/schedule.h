// One way to print a kernel as Triton. Its tile program has a fixed structure, in which every long
// axis has a dim. docs/options.md describes each field for users.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/gpu/lowered.h"
#include "kernels/knob_space.h"

namespace tuneyard::triton {

/// Of a dot's sides.
inline constexpr int64_t kLeastDotBlock = 16;

struct LaunchSchedule {
  Shape blocks;  ///< By dim; powers of two.
  int64_t warps = 4;
  int64_t stages = 1;  ///< Of the pipeline that Triton makes of a loop.
  int64_t splits = 1;
  int64_t group = 1;
  bool is_persistent = false;  ///< A block for each multiprocessor takes the tasks in turns.
  bool uses_descriptors = false;
  bool keeps_rows = false;  ///< Asks the cache to keep what is read again, and only until then.
};

using Schedule = std::vector<LaunchSchedule>;

/// What the options may do with a launch.
struct Outline {
  std::vector<Shape> blocks;     ///< By dim, the values that it can take.
  std::vector<int> grid;         ///< The dims whose blocks are tasks, the slowest first.
  int split_dim = tile::kNoDim;  ///< A reduced dim that tasks can share.
  Shape splits{1};
  bool has_dots = false;
  int64_t reread_bytes = 0;      ///< Of the buffers whose rows the cache could be asked to keep.
  bool has_descriptors = false;  ///< Some access could go through one.
};

/// What all schedules of a kernel have in common. `native` must outlive it.
struct Lowered {
  explicit Lowered(const gpu::Lowered& native);

  const gpu::Target& target;
  tile::Program program;
  std::vector<Outline> outlines;  ///< By launch.
};

/// A program whose dims have their blocks, with the options for each of its launches.
struct Scheduled {
  tile::Program program;
  Schedule launches;
};

Scheduled tile_program(const Lowered& lowered, const Schedule& schedule);

/// An operation's matrix product, if its blocks have the shape for `tl.dot`.
std::optional<tile::Contraction> dot_of(const tile::Program& program, const tile::Launch& launch,
                                        const tile::Operation& operation);
/// The block of an operation's axis, which may be longer than the axis.
int64_t block_of(const tile::Launch& launch, const tile::Operation& operation, int axis);

/// Whether Triton serves the target, and has every function that the kernel calls there.
bool can_print(const gpu::Lowered& native);
/// Null if even the smallest blocks break a limit. `lowered` must outlive it. With `typical`, the
/// same kernel with narrower bounds, the suggestions are for that.
std::unique_ptr<KnobSpace<Schedule>> option_space(const Lowered& lowered,
                                                  const gpu::Lowered* typical = nullptr);
/// Without measuring. The first is the default.
std::vector<Schedule> suggest_schedules(const Lowered& lowered);
/// The same, but chosen for `typical` in each launch that has the same form there.
std::vector<Schedule> suggest_for_typical(const Lowered& lowered, const Lowered& typical);
/// Why launch `index` cannot have these options, or "".
std::string broken_limit(const Lowered& lowered, int index, const LaunchSchedule& schedule);

/// A Python module with a kernel for each launch, and the table that docs/gpus.md describes.
std::string print_module(const Scheduled& scheduled, const gpu::Target& target);

}  // namespace tuneyard::triton
