#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

namespace tuneyard {

using Json = nlohmann::ordered_json;

/// Indented, with a line end. Bytes that are not UTF-8 are replaced.
std::string to_text(const Json& document);

/// Throws InputError, whose message calls the text `origin`.
Json parse_json(const std::string& text, const std::string& origin);

}  // namespace tuneyard
