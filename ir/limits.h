// Limits on what users hand us. docs/language.md lists them.
#pragma once

#include "support/source.h"

namespace tuneyard {

/// All the files that travel with a template.
inline constexpr int64_t kMaxAttachedBytes = int64_t{4} << 20;
inline constexpr int kMaxNesting = 500;
/// Operations in one statement, with the names that `where` binds written out.
inline constexpr int64_t kMaxStatementSize = 20'000;
/// Statements, inputs and outputs of one def, each.
inline constexpr int kMaxStatements = 500;
inline constexpr int kMaxRank = 16;
inline constexpr int kMaxIndices = 32;
/// Sizes with bounds, in one def.
inline constexpr int kMaxBoundedSizes = 8;
inline constexpr int64_t kMaxExtent = INT32_MAX;
/// All the tensors of one workload together.
inline constexpr int64_t kMaxTensorBytes = int64_t{256} << 30;
/// Combinations of index values in one statement.
inline constexpr int64_t kMaxIterations = int64_t{1} << 56;

}  // namespace tuneyard
