#pragma once

#include <map>

#include "kernels/layout.h"

namespace tuneyard::cpu {

struct Layout : BufferLayout {
  /// Set for a packed operand, whose subscripts are bare axes and which is read in register
  /// tiles. Then `strides` apply to a tile's corner, and these to positions within it.
  Shape strides_in_tile;
  /// Partial vectors have room to be read and written whole.
  bool padded = false;
};

/// By the buffer that expressions name.
using Layouts = std::map<int, Layout>;

}  // namespace tuneyard::cpu
