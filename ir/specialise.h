// Turns a resolved def and its inputs into a kernel: types, then ranges, then bounds.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/kernel.h"
#include "ir/resolve.h"

namespace tuneyard {

/// `scalars` holds the values that are known, by input. Throws InputError.
Kernel specialise(const ResolvedDef& def, std::vector<TensorInfo> inputs,
                  const std::map<int, Scalar>& scalars, const Source& source,
                  std::vector<std::string>& warnings);

}  // namespace tuneyard
