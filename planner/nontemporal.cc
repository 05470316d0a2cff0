#include "planner/nontemporal.h"

#include <algorithm>

#include "ir/bounded.h"
#include "kernels/cpu/streams.h"
#include "kernels/cpu/target.h"
#include "planner/estimate.h"

namespace tuneyard::plan {
namespace {

bool has_own_options(const PlanSpace& space, const Region& region) {
  return std::ranges::any_of(region.nodes, [&](int node) {
    const auto found = space.config.overrides.find(space.lowerings.graph()->nodes[node].id);
    return found != space.config.overrides.end() && !found->second.options.empty();
  });
}

}  // namespace

std::optional<Plan> with_nontemporal_reads(PlanSpace& space, Plan plan) {
  const Place& host = plan.machine[kHost];
  if (!host.is_known()) return std::nullopt;
  // A class says how large one last cache is, and as few as four cores may share one.
  const cpu::Target target = cpu::Target::of(host.hardware);
  const int64_t cache_bytes = target.l3_bytes * ceil_div(target.threads, 4);
  std::vector<std::vector<int>> groups(plan.regions.size());
  std::ranges::transform(plan.regions, groups.begin(), &Region::nodes);
  const std::vector<bool> is_cold = cold_groups(*space.lowerings.graph(), groups, 2 * cache_bytes);

  std::map<std::string, bool> has_option;  // A model's layers share their kernels.
  bool has_changed = false;
  for (size_t i = 0; i < groups.size(); ++i) {
    Region& region = plan.regions[i];
    if (region.place != kHost || region.engine != Engine::Generated || !is_cold[i] ||
        has_own_options(space, region))
      continue;
    const auto generated = space.laid_out().generated(region.nodes, region.algorithm);
    const auto [entry, is_new] = has_option.try_emplace(generated->id);
    if (is_new)
      entry->second = cpu::may_stream(make_pipeline(compiled_form(generated->analysis->kernel)));
    if (entry->second)
      has_changed |= std::exchange(region.options[cpu::kNontemporal], true) != OptionValue(true);
  }
  return has_changed ? std::optional(std::move(plan)) : std::nullopt;
}

bool gains_from_nontemporal_reads(const HardwareClass& host) {
  const auto model = host.speed.find("model");
  return model != host.speed.end() && model->second.starts_with("AMD");
}

}  // namespace tuneyard::plan
