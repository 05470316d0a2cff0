// Options as JSON, for the command line, exports and reports.
#pragma once

#include <string>

#include "support/json.h"
#include "tunable/space.h"

namespace tuneyard {

Json to_json(const OptionValue& value);
Json to_json(const Options& options);
/// Null for a figure that was not measured, which is 0.
Json or_null(double value);

/// Throws InputError, whose message calls the text `origin`.
Options options_from(const Json& object, const std::string& origin);

}  // namespace tuneyard
