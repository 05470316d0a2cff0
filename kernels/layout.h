#pragma once

#include "ir/affine.h"
#include "ir/kernel.h"

namespace tuneyard {

/// Where the elements of a buffer that expressions name are, at some place in a nest.
struct BufferLayout {
  int buffer = 0;  ///< Of the nest.
  int tensor = 0;  ///< What a failed check names.
  Shape shape;     ///< What checked subscripts must stay within.
  /// An element is at `offset` plus each subscript times its stride.
  Shape strides;
  Affine offset;
};

}  // namespace tuneyard
