// Options as JSON, for the command line, exports and reports.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

#include "kernels/space.h"

namespace tuneyard {

using Json = nlohmann::ordered_json;

Json to_json(const OptionValue& value);
Json to_json(const Options& options);
/// Null for a figure that was not measured, which is 0.
Json or_null(double value);

/// Indented, with a line end. Bytes that are not UTF-8 are replaced.
std::string to_text(const Json& document);

/// These throw InputError, whose message calls the text `origin`.
Json parse_json(const std::string& text, const std::string& origin);
Options options_from(const Json& object, const std::string& origin);

}  // namespace tuneyard
