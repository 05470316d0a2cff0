// Wishes for a schedule, in the terms of Tensor Comprehensions. They hold for any kernel, and each
// back end takes the nearest legal options. docs/python.md has the table.
#pragma once

#include <algorithm>
#include <optional>

#include "kernels/fusion.h"
#include "kernels/knob_space.h"

namespace tuneyard {

/// What is not set stays as it was.
struct Hints {
  enum class Fusing : uint8_t { Least, Usual, Most };

  Shape tile;     ///< By axis; 0 for the whole.
  Shape threads;  ///< From the innermost parallel axis outwards.
  Shape blocks;
  std::optional<int64_t> unroll;
  std::optional<int64_t> most_shared_bytes;
  std::optional<bool> stages_operands;
  std::optional<bool> unrolls_copies;
  std::optional<bool> uses_registers;
  std::optional<bool> read_only;
  std::optional<bool> matrix_units;
  std::optional<Fusing> outer_fusing;  ///< Of tile loops.
  std::optional<Fusing> inner_fusing;  ///< Of the statements within them.

  bool operator==(const Hints&) const = default;

  /// Nothing if there is no wish for that axis.
  std::optional<int64_t> tile_along(const Stage& stage, int axis) const {
    if (axis >= count_of(tile)) return std::nullopt;
    return tile[axis] == 0 ? stage.extents[axis] : std::min(tile[axis], stage.extents[axis]);
  }

  /// `usual` is the default schedule's.
  void fuse(const FusionInfo& info, const FusionChoice& usual, FusionChoice& choice) const {
    if (outer_fusing)
      choice.joins = outer_fusing == Fusing::Usual ? usual.joins : outer_fusing == Fusing::Most;
    if (!inner_fusing) return;
    choice.placement = inner_fusing == Fusing::Usual ? usual.placement : Placement::Separate;
    for (const Placement each : {Placement::Inline, Placement::Epilogue}) {
      if (inner_fusing == Fusing::Most && info.allows(each)) choice.placement = each;
    }
  }

  /// Sets what is the same for all back ends.
  template <typename Schedule>
  void shape_fusion(const Fusion& fusion, const Schedule& usual, Schedule& schedule) const {
    // These wishes are for the stages as they are written.
    if (!tile.empty() || !threads.empty() || !blocks.empty() || outer_fusing == Fusing::Least) {
      for (auto& sweep : schedule.sweeps) sweep.is_used = false;
    }
    for (int index = 0; index < fusion.stage_count(); ++index) {
      const FusionInfo& info = fusion.info(index);
      fuse(info, usual.stages[index].fusion, schedule.stages[index].fusion);
      for (size_t i = 0; i < info.shared_axes.size(); ++i) {
        if (const auto size = tile_along(fusion.pipeline().stages[index], info.shared_axes[i]))
          schedule.shared_tiles[info.group][i] = *size;
      }
    }
  }
};

}  // namespace tuneyard
