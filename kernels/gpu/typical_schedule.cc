// Default schedules for a kernel whose extents vary. Its widest sizes may be far from its usual
// ones, so they come from a narrower kernel with the same stages.
#include <algorithm>

#include "kernels/gpu/option_space.h"

namespace tuneyard::gpu {
namespace {

bool is_same_product(const std::optional<Contraction>& a, const std::optional<Contraction>& b) {
  return a && b ? a->sides == b->sides && a->depth == b->depth : !a && !b;
}

}  // namespace

int64_t splits_at_widest(int64_t splits, int64_t typical, int64_t widest) {
  return splits == 1 ? 1 : ceil_div(splits * widest, typical);
}

std::vector<Schedule> suggest_for_typical(const Lowered& lowered, const Lowered& typical) {
  if (!have_same_structure(lowered.online, typical.online) ||
      !std::ranges::equal(lowered.contractions, typical.contractions, is_same_product))
    return suggest_schedules(lowered);
  std::vector<Schedule> all = suggest_schedules(typical);
  for (Schedule& schedule : all) {
    for (size_t index = 0; index < schedule.stages.size(); ++index) {
      const Stage& wide = lowered.stages[index];
      const Stage& usual = typical.stages[index];
      const int cut = wide.longest_reduced_axis();
      int64_t& splits = schedule.stages[index].splits;
      splits = cut == kNoAxis || cut != usual.longest_reduced_axis()
                   ? 1
                   : splits_at_widest(splits, usual.extents[cut], wide.extents[cut]);
    }
    for (size_t number = 0; number < schedule.sweeps.size(); ++number) {
      int64_t& splits = schedule.sweeps[number].splits;
      splits = splits_at_widest(splits, typical.online.all[number].launch.dims.back().extent,
                                lowered.online.all[number].launch.dims.back().extent);
    }
  }
  return all;
}

}  // namespace tuneyard::gpu
