// What commands write: results on stdout, and all else on stderr.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "executor/options_json.h"
#include "support/log.h"
#include "tools/cli/arguments.h"

namespace tuneyard::cli {

/// A line on stdout.
void say(std::string_view line);
/// A line on stderr.
void tell(std::string_view line);
void write_bytes(std::string_view bytes);

/// An indented line with a label, on stdout.
void row(std::string_view label, std::string_view text);
void print_options(std::string_view label, const Options& options);
/// `document` if JSON was asked for. Else `rows` in aligned columns, the first being the heading,
/// or `if_empty` on stderr.
void print_listing(const Arguments& arguments, const Json& document,
                   const std::vector<std::vector<std::string>>& rows, std::string_view if_empty);

void print_document(const Json& document);
void print_error_document(const std::string& message);

/// `usual`, unless the user asked for more or less.
LogLevel log_level(const Arguments& arguments, LogLevel usual);

}  // namespace tuneyard::cli
