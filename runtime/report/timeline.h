// The steps of a model's report over time, with a lane for each queue. With `measured`, both show
// the observed run if the report has one, and else the simulation. They say which.
#pragma once

#include <string>

#include "support/json.h"

namespace tuneyard::report {

/// In Chrome's trace format, which Perfetto reads too.
std::string trace(const Json& report, bool measured);

/// An HTML page that has no script and loads nothing.
std::string timeline(const Json& report, bool measured);

}  // namespace tuneyard::report
