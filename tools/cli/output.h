// What commands write: results on stdout, and all else on stderr.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/messages.h"
#include "tunable/options_json.h"

namespace tuneyard::cli {

/// A line on stdout.
void say(std::string_view line);
/// A line on stderr.
void tell(std::string_view line);
void write_bytes(std::string_view bytes);

/// An indented line with a label, on stdout.
void row(std::string_view label, std::string_view text);
void print_options(std::string_view label, const Options& options);
using RowVisitor = std::function<void(const std::vector<std::string>&)>;
/// In aligned columns. The rows are asked for twice, so that none need be kept.
void print_table(const std::function<void(const RowVisitor&)>& visit_rows);
/// `document` if `json`. Else `rows` in aligned columns, the first being the heading,
/// or `if_empty` on stderr.
void print_listing(bool json, const Json& document,
                   const std::vector<std::vector<std::string>>& rows, std::string_view if_empty);

void print_document(const Json& document);
/// `document` if `json`, else `text`.
void print_result(bool json, const Json& document, std::string_view text);
void print_error_document(const std::string& message);

/// Shows a job's progress on stderr: as one live line on a terminal, which goes when the function
/// does, and else a line now and then. Empty if `quiet`.
std::function<void(const message::Progress&)> progress_display(bool quiet);

}  // namespace tuneyard::cli
