// The identity of a workload, in two parts so that a miss can say which of them differs. Both are
// stored in caches: a change to what they give for an existing program needs a migration.
#pragma once

#include <string>

#include "ir/kernel.h"
#include "ir/resolve.h"

namespace tuneyard {

/// A digest of what `def` computes. Names, spacing, comments, brackets, `where x = e`, the order
/// of ranges, and the inputs' types and sizes do not affect it.
std::string structure_hash(const ResolvedDef& def);

Signature signature_of(const Kernel& kernel);

}  // namespace tuneyard
