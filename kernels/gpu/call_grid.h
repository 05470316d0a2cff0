// What launching a kernel takes if its sizes have bounds: numbers among its arguments, and a grid
// that follows them.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <vector>

namespace tuneyard::gpu {

/// Addresses have room for a varying stride that is so many times what it is at the widest sizes,
/// as that of a slice of a larger tensor may be.
inline constexpr int64_t kMostStrideGrowth = 8;

/// An extent or a stride, as it stands among a call's addresses.
inline void* by_value(int64_t number) { return std::bit_cast<void*>(number); }

/// How many blocks a call gives a launch: one for each of its tasks, up to a limit.
struct CallGrid {
  struct Cut {
    int64_t input = 0;  ///< That gives an extent.
    int64_t length = 1;
  };

  /// The tasks are this, times the pieces of each cut. With no cuts, the limit alone counts.
  int64_t fixed = 1;
  std::vector<Cut> cuts;

  /// Just `most` if there are no cuts. Otherwise minus that, `fixed`, the number of cuts, and each.
  std::vector<int64_t> written(int64_t most) const;
  /// Reads those numbers, and returns `most`.
  int64_t read(const std::function<int64_t()>& take);

  int64_t blocks(int64_t most, const std::vector<void*>& tensors) const;
};

}  // namespace tuneyard::gpu
