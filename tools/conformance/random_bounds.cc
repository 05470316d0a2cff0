#include "ir/limits.h"
#include "support/random.h"
#include "support/text.h"
#include "tools/conformance/workloads.h"

namespace tuneyard::conformance {

std::optional<Workload> with_random_bounds(Workload workload, uint64_t seed) {
  Random random(seed);
  std::vector<std::string> bounds;
  for (const auto& [name, size] : workload.sizes) {
    const bool is_last_chance = bounds.empty() && name == workload.sizes.rbegin()->first;
    if (count_of(bounds) == kMaxBoundedSizes || !(is_last_chance || random.chance(0.5))) continue;
    const int64_t room = random.pick(Shape{0, 1, size, 4 * size + 20});
    bounds.push_back(fmt::format("{} in 1:{}", name, size + room + 1));
  }
  if (bounds.empty()) return std::nullopt;
  std::string& text = workload.source.text;
  text.insert(text.find('{'), fmt::format("where {} ", join(bounds)));
  try {
    analyse(workload);
  } catch (const InputError&) {
    return std::nullopt;
  }
  return workload;
}

}  // namespace tuneyard::conformance
