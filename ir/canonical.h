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

/// What `structure_hash` leaves out, as text, by position of the inputs.
struct Signature {
  std::string types;
  std::string shapes;
  std::string strides;  ///< Empty if every input is dense and row-major.
  std::string scalars;  ///< Those that the kernel is specialised on.

  bool operator==(const Signature&) const = default;
};

Signature signature_of(const Kernel& kernel);

}  // namespace tuneyard
