// Turns a resolved def and its inputs into a kernel: types, then ranges, then bounds.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/kernel.h"
#include "ir/resolve.h"
#include "ir/typing.h"

namespace tuneyard {

/// `scalars` holds the values that are known, by input. Throws InputError.
Kernel specialise(const ResolvedDef& def, std::vector<TensorInfo> inputs,
                  const std::map<int, Scalar>& scalars, const Source& source,
                  std::vector<std::string>& warnings);

/// The step that finds the range of each index of a statement, by the rules in docs/language.md.
/// `tensors` has the shapes of everything that was written before. Throws SourceError.
std::vector<Range> infer_ranges(const ResolvedStatement& statement, const TypedStatement& typed,
                                const std::vector<TensorInfo>& tensors, const Source& source,
                                std::vector<std::string>& warnings);

}  // namespace tuneyard
