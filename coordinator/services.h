#pragma once

#include "cache/store.h"
#include "coordinator/background.h"
#include "support/clock.h"

namespace tuneyard {

/// The outside world as jobs and searches see it, so that tests can stand in for each part.
struct Services {
  const Clock& clock;
  Store& store;
  Background& background;
};

/// How long a job waits for a worker that can serve it.
inline constexpr double kWorkerPatienceSeconds = 30;

}  // namespace tuneyard
