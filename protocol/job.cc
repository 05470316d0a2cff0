#include "protocol/job.h"

#include <array>

namespace tuneyard {

std::string_view name_of(JobState state) {
  constexpr std::array kNames{"waiting", "running", "done", "failed", "cancelled"};
  return kNames.at(static_cast<size_t>(state));
}

std::string title_of(const Workload& workload, const Kernel& kernel) {
  constexpr size_t kLongest = 200;
  std::string title = kernel.name;
  for (const auto& [name, size] : workload.sizes) title += fmt::format(" {}={}", name, size);
  for (const auto& [name, value] : workload.scalars) title += fmt::format(" {}={}", name, value);
  return title.substr(0, kLongest);
}

}  // namespace tuneyard
