// A tile of a matrix product on matrix units, in fragments of 16 by 16 by 16. The ways in which
// fragments lie in a warp are those of `mma.m16n8k16`, `mma.m16n8k8` and `ldmatrix` in NVIDIA's PTX
// manual, and of `V_MFMA_F32_16X16X16` in AMD's CDNA manuals.
#pragma once

#include <array>
#include <vector>

#include "kernels/gpu/stager.h"

namespace tuneyard::gpu {

/// `plan` and `stager` must outlive it.
class MatrixTile {
 public:
  MatrixTile(Block& block, const StagePlan& plan, const Stager& stager);

  /// Where this thread's results are, by axis.
  std::vector<Lattice> lattices() const;

  void start();
  /// Adds the product of the staged fragments that start at `depth` in their chunk.
  void multiply(const Affine& depth);
  /// In the order of the lattices.
  std::vector<nest::Register> results();

 private:
  int64_t fragments(int side) const { return plan_.registers[plan_.matrix->sides[side]]; }
  nest::Register load_fragment(int side, int64_t number, const Affine& depth);
  /// Of the element at `across` and `along` in fragment `number` of a side.
  Affine address_of(int side, int64_t number, const Affine& across, const Affine& along) const;
  void multiply_tf32(const Affine& depth);
  void add(nest::Register accumulator, std::vector<nest::Register> factors);

  Block& block_;
  const StagePlan& plan_;
  const Stager& stager_;
  bool is_nvidia_;
  Affine lane_;
  std::array<Affine, 2> corner_;  // Of this warp, in the tile.
  // By row fragment, then column fragment, then on NVIDIA's the half of its columns.
  std::vector<nest::Register> accumulators_;
};

}  // namespace tuneyard::gpu
