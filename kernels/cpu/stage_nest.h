// The loops of one stage: cache tiles, packs, register tiles and the reduction inside them.
#pragma once

#include <optional>
#include <vector>

#include "kernels/cpu/packing.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/schedule.h"
#include "kernels/cpu/tiling.h"

namespace tuneyard::cpu {

class StageNest {
 public:
  /// `shared_tile` has, by axis, the tile that the stage shares with others, or 0.
  /// `layouts` must hold every buffer that the stage touches by the time it is built.
  StageNest(nest::NestBuilder& builder, Layouts& layouts, Stage stage, StageSchedule schedule,
            Shape shared_tile, int widest_bits);

  /// Adds a phase for each operand that is packed whole. Call it before `build`, outside a phase.
  void pack_ahead(int threads);

  /// Computes `box` of the stage into the elements that `target` reads. Its beginnings must be
  /// multiples of the register tile, or of the shared tile.
  void build(const Box& box, ExprPtr target);

  const Shape& register_tile_shape() const { return tile_; }

 private:
  struct PlacedPack {
    Pack pack;
    Packing level;
    size_t depth = 0;  // The number of loops around it.
  };

  void plan_packs(int widest_bits);
  bool takes_pairs() const;
  bool tiles_reduction() const;
  bool overlaps(int axis) const;
  void plan_prefetches(const Box& box);
  void descend(size_t depth, const Box& box);
  void compute_pointwise(const Box& box);
  void compute_reduction(const Box& box);
  void reduce(size_t depth, const Box& box, const ExprPtr& term,
              const std::vector<nest::Register>& accumulators);
  void finish(const Box& box, std::vector<nest::Register> totals);

  nest::NestBuilder& builder_;
  Layouts& layouts_;
  Stage stage_;
  StageSchedule schedule_;
  Shape shared_tile_;
  Shape tile_;
  Vectors vectors_;
  // The loops from the outside in.
  std::vector<int> cache_loops_;
  std::vector<int> register_loops_;
  std::vector<int> reduction_loops_;
  std::vector<PlacedPack> packs_;
  std::optional<Interior> interior_;
  size_t guard_depth_ = 0;  // The reduction loops outside the test for the interior.

  Box whole_;
  Box cache_tile_;
  std::vector<PanelPrefetch> prefetches_;  // For the register tile that is being built.
  ExprPtr target_;
  ExprPtr carried_;  // Where totals wait between the tiles of a reduction.
};

/// A number that `layouts` does not use yet.
int unused_id(const Layouts& layouts);

}  // namespace tuneyard::cpu
