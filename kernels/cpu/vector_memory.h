// Moves vectors to and from memory in which their lanes are not neighbours.
#pragma once

#include <vector>

#include "kernels/nest_builder.h"

namespace tuneyard::cpu {

/// Up to this distance between lanes, loading everything between them is quicker than picking.
inline constexpr int64_t kLongestShuffledStride = 4;
/// With fewer columns, a transposition in registers is slower than moving single elements.
inline constexpr int64_t kFewestTransposedColumns = 4;

/// `count` elements that lie `stride` apart. It touches nothing outside of the first and last.
nest::Register load_strided(nest::NestBuilder& builder, int buffer, const Affine& address,
                            int64_t stride, int lanes, int count);

/// Column `column` of the square matrix whose first rows are `rows`. Its lanes beyond those rows
/// hold anything. The columns of one matrix share their shuffles.
nest::Register column_of(nest::NestBuilder& builder, const std::vector<nest::Register>& rows,
                         int column);

/// The reduction of a vector's lanes, as a scalar.
nest::Register reduce_lanes(nest::NestBuilder& builder, Op op, nest::Register vector);

}  // namespace tuneyard::cpu
