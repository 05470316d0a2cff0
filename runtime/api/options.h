// What a user's MappingOptions come to in a space.
#pragma once

#include "kernels/mapper.h"
#include "tuneyard/options.h"

namespace tuneyard::tc {

struct Resolved {
  Point point;
  bool is_adapted = false;  ///< Options that were named exactly had to be changed.
};

/// `best` stands for the preset of that name.
Resolved resolve_options(const MappingOptions& options, const Mapper& mapper, const Point& best);

MappingOptions exactly(const Options& options);

}  // namespace tuneyard::tc
