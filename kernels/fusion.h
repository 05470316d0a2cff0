// The ways in which a kernel's stages can be fused, found from their access patterns alone, and
// the result of choosing among them. Nothing here depends on the kind of device.
#pragma once

#include <vector>

#include "kernels/pipeline.h"

namespace tuneyard {

/// Where a stage is computed.
enum class Placement {
  Separate,  ///< In loops of its own.
  Epilogue,  ///< In the registers of the reduction just before it.
  Inline,    ///< Wherever it is read.
  Swept,     ///< In a launch of tile/online.h, which no option of the stage's own asks for.
};

struct FusionInfo {
  std::vector<Placement> placements{Placement::Separate};
  /// Consecutive stages of one group can run tile by tile along their shared axes: a tile of each
  /// reads only the same tile of the others.
  int group = 0;
  /// This stage's axis for each axis that its group shares. Empty in a group of one.
  std::vector<int> shared_axes;

  bool allows(Placement placement) const;
};

struct FusionChoice {
  Placement placement = Placement::Separate;
  /// Shares the tile loops of the stage before it, if that is of the same group.
  bool joins = false;
};

/// Stages that share their outer loops, by number.
using Run = std::vector<int>;

struct Fused {
  /// Its stages keep their numbers. Those that are in no run have been absorbed.
  Pipeline pipeline;
  std::vector<Run> runs;
};

class Fusion {
 public:
  /// Whether a read of a stage is worth staging on some kind of device.
  using OperandTest = bool (*)(const Pipeline&, const Stage&, const ExprPtr& read);

  Fusion(const Kernel& kernel, OperandTest is_operand);

  /// Axes that are always walked together have been merged: the inner one has the product of
  /// their extents, and runs on through its buffers; the outer one is left with 1.
  const Pipeline& pipeline() const { return pipeline_; }
  const FusionInfo& info(int stage) const { return infos_[stage]; }
  int stage_count() const { return count_of(infos_); }

  /// `choices` has an element per stage.
  std::vector<Run> runs(const std::vector<FusionChoice>& choices) const;
  Fused apply(const std::vector<FusionChoice>& choices) const;

 private:
  void find_epilogues();
  void find_inlinable();
  void find_groups();

  Pipeline pipeline_;
  std::vector<FusionInfo> infos_;
};

/// `expr` with `producer`'s value in the place of each read of its buffer.
ExprPtr inline_into(const ExprPtr& expr, const Stage& producer);
/// The first few reads of `stage` that are worth staging.
std::vector<ExprPtr> operands_of(const Pipeline& pipeline, const Stage& stage,
                                 Fusion::OperandTest is_operand);

/// Where default schedules start: every epilogue, the cheap stages inlined, and all else joined.
std::vector<FusionChoice> usual_fusion(const Fusion& fusion);

}  // namespace tuneyard
