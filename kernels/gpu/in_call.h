// The counts of a tile program that only a call knows, because its kernel's sizes have bounds.
// Both printers and the launchers take them from here, so that they cannot disagree.
#pragma once

#include <bit>
#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "kernels/tile/program.h"

namespace tuneyard::gpu {

/// Addresses have room for a varying stride that is so many times what it is at the widest sizes,
/// as that of a slice of a larger tensor may be.
inline constexpr int64_t kMostStrideGrowth = 8;

/// The inputs that give extents and strides. A kernel takes each by value, in 64 bits.
std::set<int> numbers_of(const tile::Program& program);
/// One of those, as it stands among a call's addresses.
inline void* by_value(int64_t number) { return std::bit_cast<void*>(number); }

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

/// How many blocks a call gives a launch: one for each of its tasks, up to a limit.
struct CallGrid {
  struct Cut {
    int64_t input = 0;  ///< That gives an extent.
    int64_t length = 1;
  };

  /// The tasks are this, times the pieces of each cut. With no cuts, the limit alone counts.
  int64_t fixed = 1;
  std::vector<Cut> cuts;

  static CallGrid of(const tile::Program& program, const tile::Launch& launch);

  /// Just `most` if there are no cuts. Otherwise minus that, `fixed`, the number of cuts, and each.
  std::vector<int64_t> written(int64_t most) const;
  /// Reads those numbers, and returns `most`.
  int64_t read(const std::function<int64_t()>& take);

  int64_t blocks(int64_t most, const std::vector<void*>& tensors) const;
};

}  // namespace tuneyard::gpu
