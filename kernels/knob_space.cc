#include "kernels/knob_space.h"

#include <array>
#include <bit>

namespace tuneyard {

std::vector<Run> bind_fusion(Knobs& knobs, const Fusion& fusion,
                             const std::vector<FusionChoice*>& choices,
                             std::vector<Shape>& shared_tiles) {
  constexpr std::array kPlacementNames{"separate", "epilogue", "inline"};
  int live_before = 0;
  bool shares = false;
  for (int index = 0; index < fusion.stage_count(); ++index) {
    const FusionInfo& info = fusion.info(index);
    FusionChoice& choice = *choices[index];
    std::vector<std::pair<std::string, Placement>> placements;
    placements.reserve(info.placements.size());
    for (const Placement each : info.placements)
      placements.emplace_back(kPlacementNames.at(static_cast<size_t>(each)), each);
    knobs.choice(knobs.name("s{}.place", index), choice.placement, placements, true);

    const bool live = choice.placement == Placement::Separate;
    if (index > 0 && fusion.info(index - 1).group == info.group) {
      knobs.flag(knobs.name("s{}.join", index), choice.joins, live && live_before > 0);
      shares = shares || (choice.joins && live && live_before > 0);
    }
    live_before += live ? 1 : 0;
    if (index + 1 < fusion.stage_count() && fusion.info(index + 1).group == info.group) continue;
    for (size_t i = 0; i < info.shared_axes.size(); ++i) {
      const int64_t extent = fusion.pipeline().stages[index].extents[info.shared_axes[i]];
      knobs.number(knobs.name("g{}.a{}.tile", info.group, info.shared_axes[i]),
                   shared_tiles[info.group][i], tile_sizes(1, extent), shares);
    }
    live_before = 0;
    shares = false;
  }
  std::vector<FusionChoice> chosen(choices.size());
  std::ranges::transform(choices, chosen.begin(), [](const FusionChoice* each) { return *each; });
  std::vector<Run> led(choices.size());
  for (const Run& run : fusion.runs(chosen)) led[run.front()] = run;
  return led;
}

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
