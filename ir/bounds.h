// Makes sure that no read leaves its tensor: by proof where possible, else by a check at run time.
#pragma once

#include <vector>

#include "ir/kernel.h"

namespace tuneyard {

/// `value` with `checked` and `guarded` set on its reads. Throws SourceError for an unguarded read
/// that is sure to leave its tensor.
ExprPtr mark_reads(const ExprPtr& value, const std::vector<Range>& ranges,
                   const std::vector<TensorInfo>& tensors, const Source& source);

/// What to throw when a check fails at run time.
InputError read_out_of_range(const TensorInfo& tensor);

}  // namespace tuneyard
