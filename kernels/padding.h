// Sums over windows that a guard keeps inside an image, as a convolution's padding does. They can
// read a padded copy of the image instead, and then need no guard.
#pragma once

#include <optional>

#include "ir/kernel.h"

namespace tuneyard {

struct PaddedForm {
  /// It has the same arguments, and gives the same results.
  Kernel kernel;
  /// Whether the copies are likely to cost less than the guards.
  bool pays = false;
};

/// Nothing if no statement has such a guard, or if the kernel's extents vary. A vector has `lanes`.
std::optional<PaddedForm> padded_form(const Kernel& kernel, int lanes);

}  // namespace tuneyard
