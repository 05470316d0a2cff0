#include "kernels/knob_space.h"

#include <bit>

namespace tuneyard {

Shape doublings(int64_t least, int64_t most) {
  Shape values;
  values.reserve(2 * std::bit_width(static_cast<uint64_t>(most)));  // With room for `tile_sizes`.
  for (int64_t value = least; value < most; value *= 2) values.push_back(value);
  values.push_back(most);
  return values;
}

Shape tile_sizes(int64_t least, int64_t extent) {
  Shape values = doublings(least, extent);
  for (int64_t value = 3 * std::max<int64_t>(least, 2); value < extent; value *= 2)
    values.push_back(value);
  std::ranges::sort(values);
  return values;
}

std::vector<std::pair<std::string, int>> axis_choices(const std::string& none,
                                                      const std::vector<int>& axes, size_t fewest) {
  std::vector<std::pair<std::string, int>> choices{{none, kNoAxis}};
  if (axes.size() < fewest) return choices;
  for (const int axis : axes) choices.emplace_back("a" + std::to_string(axis), axis);
  return choices;
}

}  // namespace tuneyard
