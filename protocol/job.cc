#include "protocol/job.h"

#include <array>

#include "ir/template/template.h"

namespace tuneyard {

void Principal::require_right_to(std::string_view act, const std::string& other) const {
  if (may_change_work_of(other)) return;
  throw Error("it takes the role 'admin' to {}, which is {}, while this key is {}'s", act,
              other.empty() ? "no key's own" : other + "'s", owner);
}

std::string_view name_of(JobState state) {
  constexpr std::array kNames{"waiting", "running", "done", "failed", "cancelled"};
  return kNames.at(static_cast<size_t>(state));
}

std::string title_of(const Workload& workload, const Analysis& analysis) {
  constexpr size_t kLongest = 200;
  std::string title = analysis.kernel.name;
  if (analysis.graph) title += " " + analysis.signature.shapes;
  const auto& sizes = analysis.user_template ? analysis.user_template->sizes : workload.sizes;
  for (const auto& [name, size] : sizes) title += fmt::format(" {}={}", name, size);
  for (const auto& [name, value] : workload.scalars) {
    if (!analysis.graph || !value.starts_with('[')) title += fmt::format(" {}={}", name, value);
  }
  return title.substr(0, kLongest);
}

}  // namespace tuneyard
