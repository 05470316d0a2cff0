#include "kernels/hints.h"

namespace tuneyard {

std::optional<int64_t> Hints::tile_along(const Stage& stage, int axis) const {
  if (axis >= count_of(tile)) return std::nullopt;
  return tile[axis] == 0 ? stage.extents[axis] : std::min(tile[axis], stage.extents[axis]);
}

void Hints::fuse(const StageFreedom& freedom, const FusionChoice& usual,
                 FusionChoice& choice) const {
  if (outer_fusing)
    choice.joins = outer_fusing == Fusing::Usual ? usual.joins : outer_fusing == Fusing::Most;
  if (!inner_fusing) return;
  choice.placement = inner_fusing == Fusing::Usual ? usual.placement : Placement::Separate;
  for (const Placement each : {Placement::Inline, Placement::Epilogue}) {
    if (inner_fusing == Fusing::Most && freedom.allows(each)) choice.placement = each;
  }
}

}  // namespace tuneyard
