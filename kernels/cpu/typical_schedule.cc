// Default schedules for a kernel whose extents vary. Its widest sizes may be far from its usual
// ones, so they come from a narrower kernel with the same stages.
#include <algorithm>

#include "kernels/cpu/option_space.h"

namespace tuneyard::cpu {

std::vector<Schedule> suggest_for_typical(const Lowered& lowered, const Lowered& typical) {
  if (!have_same_structure(lowered.online, typical.online)) return suggest_schedules(lowered);
  std::vector<Schedule> all = suggest_schedules(typical);
  for (Schedule& schedule : all) {
    for (size_t index = 0; index < schedule.stages.size(); ++index) {
      // An axis that is not tiled stays so.
      Shape& tiles = schedule.stages[index].tiles;
      for (size_t axis = 0; axis < tiles.size(); ++axis) {
        if (tiles[axis] >= typical.stages[index].extents[axis])
          tiles[axis] = lowered.stages[index].extents[axis];
      }
    }
  }
  // Without its sweep, attention would have room for the scores of the widest sizes.
  Schedule swept = all[0];
  for (size_t number = 0; number < swept.sweeps.size(); ++number) {
    const tile::OnlineLaunch& online = lowered.online.all[number];
    swept.sweeps[number].is_used |= online.has_products && lowered.online.base.varying.contains(
                                                               online.launch.dims.back().extent);
  }
  if (!std::ranges::equal(swept.sweeps, all[0].sweeps, {}, &SweepSchedule::is_used,
                          &SweepSchedule::is_used))
    all.insert(all.begin(), std::move(swept));
  return all;
}

}  // namespace tuneyard::cpu
