#pragma once

#include <optional>
#include <string>

#include "coordinator/coordinator.h"

namespace tuneyard {

/// In Prometheus's text format. `is_redis_up` is unset if there is no Redis.
std::string metrics_of(const Coordinator& coordinator, std::optional<bool> is_redis_up);

}  // namespace tuneyard
