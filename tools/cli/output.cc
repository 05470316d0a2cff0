#include "tools/cli/output.h"

#include <nlohmann/json.hpp>

#include <cstdio>

#include "support/text.h"

namespace tuneyard::cli {

// A failed write is noticed once, when the program ends.
void write_bytes(std::string_view bytes) { std::fwrite(bytes.data(), 1, bytes.size(), stdout); }

void say(std::string_view line) { write_bytes(printable(line) + "\n"); }

void tell(std::string_view line) {
  std::fflush(stdout);
  std::fputs((printable(line) + "\n").c_str(), stderr);
}

void row(std::string_view label, std::string_view text) {
  say(fmt::format("  {:<9}{}", label, text));
}

void print_options(std::string_view label, const Options& options) {
  constexpr size_t kWidth = 88;
  std::string line;
  for (const std::string& word : split(to_string(options), ' ')) {
    if (!line.empty() && line.size() + word.size() >= kWidth)
      row(std::exchange(label, ""), std::exchange(line, ""));
    line += (line.empty() ? "" : " ") + word;
  }
  if (!line.empty()) row(label, line);
}

void print_listing(const Arguments& arguments, const Json& document,
                   const std::vector<std::vector<std::string>>& rows, std::string_view if_empty) {
  if (arguments.json) {
    print_document(document);
    return;
  }
  if (rows.size() == 1) {
    tell(if_empty);
    return;
  }
  std::vector<size_t> widths(rows.at(0).size());
  for (const auto& cells : rows) {
    for (size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
  }
  for (const auto& cells : rows) {
    std::string line;
    for (size_t i = 0; i < cells.size(); ++i)
      line += fmt::format("{:<{}}", cells[i], widths[i] + 2);
    say(trim(replace_all(line, "\n", " ")));
  }
}

void print_document(const Json& document) { write_bytes(to_text(document)); }

void print_error_document(const std::string& message) { print_document({{"error", message}}); }

LogLevel log_level(const Arguments& arguments, LogLevel usual) {
  if (arguments.verbose) return LogLevel::Debug;
  return arguments.quiet ? LogLevel::Error : usual;
}

}  // namespace tuneyard::cli
