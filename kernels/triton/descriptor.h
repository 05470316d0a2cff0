// Tensor descriptors, through which Hopper's copy engine (TMA) moves a box of a tensor, with zeros
// for what lies outside.
#pragma once

#include <optional>
#include <vector>

#include "kernels/tile/program.h"

namespace tuneyard::triton {

/// By dimension, from the slowest to the contiguous one.
struct Descriptor {
  int buffer = 0;
  Shape shape;
  Shape strides;
  Shape block;

  bool operator==(const Descriptor&) const = default;
};

struct DescribedAccess {
  Descriptor descriptor;
  std::vector<ExprPtr> coordinates;  ///< Those of a tile's own axes are bare indices.
};

/// `blocks` is by axis. Nothing if the copy engine cannot move that tile.
std::optional<DescribedAccess> describe(const tile::Program& program,
                                        const tile::Operation& operation, const ExprPtr& access,
                                        const Shape& blocks);

/// Whether it could for the tiles of the operation's matrix product.
bool may_have_descriptor(const tile::Program& program, const tile::Operation& operation,
                         const ExprPtr& access);

}  // namespace tuneyard::triton
