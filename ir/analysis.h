// The way from a workload in the kernel language to a kernel.
#pragma once

#include "ir/canonical.h"

namespace tuneyard {

struct Analysis : Summary {
  Kernel kernel;
};

/// Parses, checks and specialises. Throws InputError.
Analysis analyse(const Workload& workload);

/// Reads the value that a user gave for a scalar, or as an end of a range. Throws InputError.
Scalar parse_scalar(const std::string& text, const TensorInfo& input);

/// The sizes that follow from the shapes of `def`'s inputs. Throws InputError if they disagree.
std::map<std::string, int64_t> sizes_from_shapes(const ResolvedDef& def,
                                                 const std::vector<Shape>& shapes);

}  // namespace tuneyard
