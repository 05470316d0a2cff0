// The counts of a tile program that only a call knows, because its kernel's sizes have bounds.
// Both printers take them from here, so that they cannot disagree.
#pragma once

#include <optional>
#include <set>

#include "kernels/gpu/call_grid.h"
#include "kernels/tile/program.h"

namespace tuneyard::gpu {

/// The inputs that give extents and strides. A kernel takes each by value, in 64 bits.
std::set<int> numbers_of(const tile::Program& program);

/// How many pieces of `length` cover what a varying `extent` is in a call.
struct Pieces {
  int64_t extent = 1;
  int64_t length = 1;
};

/// These two give nothing for a count that is the same in every call.
std::optional<Pieces> axis_in_call(const tile::Program& program, const tile::Operation& operation,
                                   int axis);
std::optional<Pieces> digit_in_call(const tile::Program& program, const tile::Launch& launch,
                                    const tile::Digit& digit);

CallGrid grid_in_call(const tile::Program& program, const tile::Launch& launch);

}  // namespace tuneyard::gpu
