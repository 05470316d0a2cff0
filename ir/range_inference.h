// Finds the range of each index of a statement, by the rules in docs/language.md.
#pragma once

#include <string>
#include <vector>

#include "ir/typing.h"

namespace tuneyard {

/// `tensors` has the shapes of everything that was written before. Throws SourceError.
std::vector<Range> infer_ranges(const ResolvedStatement& statement, const TypedStatement& typed,
                                const std::vector<TensorInfo>& tensors, const Source& source,
                                std::vector<std::string>& warnings);

}  // namespace tuneyard
