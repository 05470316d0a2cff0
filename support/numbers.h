// Integer helpers that the standard library lacks.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

namespace tuneyard {

/// Holds any value of any integer type of ours, and sums of their small multiples.
__extension__ using Wide = __int128;

inline constexpr int64_t kCacheLine = 64;

template <typename T>
constexpr T floor_div(T a, T b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

/// For non-negative `a` and positive `b`.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }
/// The largest power of two that is no more than `most`.
constexpr int64_t floor_power_of_two(int64_t most) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(most)));
}
/// The smallest that is no less than `least`.
constexpr int64_t ceil_power_of_two(int64_t least) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(least)));
}

/// For sums that mix counts with times or ratios.
constexpr double real(int64_t number) { return static_cast<double>(number); }

/// Of non-negative numbers. Saturates, so that comparing the result with a limit is safe.
inline int64_t product(const std::vector<int64_t>& factors) {
  int64_t result = 1;
  for (const int64_t factor : factors) {
    if (__builtin_mul_overflow(result, factor, &result)) return std::numeric_limits<int64_t>::max();
  }
  return result;
}

/// A container's size as the `int` that we number things with.
template <typename Container>
int count_of(const Container& items) {
  return static_cast<int>(items.size());
}

/// Steps `position` through the box of `extents`, last coordinate fastest. False after the end.
inline bool advance(std::vector<int64_t>& position, const std::vector<int64_t>& extents) {
  for (int axis = count_of(position) - 1; axis >= 0; --axis) {
    if (++position[axis] < extents[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

}  // namespace tuneyard
