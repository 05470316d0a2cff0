// What commands write: results on stdout, and all else on stderr.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>

#include "kernels/space.h"
#include "support/log.h"
#include "tools/cli/arguments.h"

namespace tuneyard::cli {

using Json = nlohmann::ordered_json;

/// A line on stdout.
void say(std::string_view line);
/// A line on stderr.
void tell(std::string_view line);
void write_bytes(std::string_view bytes);

void print_document(const Json& document);
void print_error_document(const std::string& message);

Json to_json(const OptionValue& value);
Json to_json(const Options& options);

/// `usual`, unless the user asked for more or less.
LogLevel log_level(const Arguments& arguments, LogLevel usual);

}  // namespace tuneyard::cli
