// Where the elements of a pipeline's buffer are, at some place in a nest.
#pragma once

#include <map>

#include "ir/affine.h"
#include "ir/kernel.h"

namespace tuneyard::cpu {

struct Layout {
  int buffer = 0;  ///< Of the nest.
  int tensor = 0;  ///< What a failed check names.
  Shape shape;     ///< What checked subscripts must stay within.
  /// An element is at `offset` plus each subscript times its stride.
  Shape strides;
  Affine offset;

  /// Set for a packed operand, whose subscripts are bare axes and which is read in register
  /// tiles. Then `strides` apply to a tile's corner, and these to positions within it.
  Shape strides_in_tile;
  /// Partial vectors have room to be read and written whole.
  bool padded = false;
};

/// By the buffer that expressions name.
using Layouts = std::map<int, Layout>;

}  // namespace tuneyard::cpu
