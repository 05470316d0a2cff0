// The way from a workload in the kernel language to a kernel and its identity.
#pragma once

#include <string>

#include "ir/kernel.h"
#include "ir/resolve.h"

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

// The identity of a workload, in two parts so that a miss can say which of them differs. Both are
// stored in caches: a change to what they give for an existing program needs a migration.

/// A digest of what `def` computes. Names, spacing, comments, brackets, `where x = e`, the order
/// of ranges, and the inputs' types and sizes do not affect it.
std::string structure_hash(const ResolvedDef& def);

Signature signature_of(const Kernel& kernel);

}  // namespace tuneyard
