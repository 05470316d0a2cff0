#pragma once

#include <algorithm>
#include <string>

#include "runtime/settings.h"
#include "support/error.h"
#include "support/text.h"
#include "tuneyard/api.h"

namespace tuneyard::tc {

/// `on_cache_miss`, as given or from the environment; empty for the default. Throws InputError.
inline std::string policy_of(const Settings& settings) {
  const std::vector<std::string> names{"default", "tune", "background", "error"};
  std::string policy = given_or_variable(settings.on_cache_miss, "TUNEYARD_ON_CACHE_MISS");
  if (!policy.empty() && std::ranges::count(names, policy) == 0)
    throw InputError("on_cache_miss is '{}', but must be one of {}", policy, join(names));
  return policy;
}

}  // namespace tuneyard::tc
