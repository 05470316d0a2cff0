#pragma once

#include <string>

#include "support/json.h"

namespace tuneyard::report {

/// A model's report, as docs/models.md describes it, for a terminal. Each time says whether it was
/// measured, cached or predicted.
std::string explain(const Json& report);

}  // namespace tuneyard::report
