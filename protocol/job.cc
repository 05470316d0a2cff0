#include "protocol/job.h"

#include <array>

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

}  // namespace tuneyard
