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

void print_document(const Json& document) {
  write_bytes(document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

void print_error_document(const std::string& message) { print_document({{"error", message}}); }

Json to_json(const OptionValue& value) {
  return std::visit([](const auto& held) { return Json(held); }, value);
}

Json to_json(const Options& options) {
  Json object = Json::object();
  for (const auto& [name, value] : options) object[name] = to_json(value);
  return object;
}

LogLevel log_level(const Arguments& arguments, LogLevel usual) {
  if (arguments.verbose) return LogLevel::Debug;
  return arguments.quiet ? LogLevel::Error : usual;
}

}  // namespace tuneyard::cli
