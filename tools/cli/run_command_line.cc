#include "tools/cli/run_command_line.h"

#include <algorithm>
#include <cstdio>
#include <span>

#include "ir/source.h"
#include "support/confinement.h"
#include "support/log.h"
#include "tools/cli/arguments.h"
#include "tools/cli/output.h"

namespace tuneyard::cli {
namespace {

Exit fail(const std::exception& error, bool json) {
  const bool is_located = dynamic_cast<const SourceError*>(&error) != nullptr;
  const bool is_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  const std::string message = is_memory ? "out of memory" : error.what();
  tell(is_located ? message : "error: " + message);
  if (json) print_error_document(message);
  return dynamic_cast<const InputError*>(&error) != nullptr ? Exit::BadInput : Exit::Failed;
}

Exit main_with(std::span<char*> words) {
  // Known before parsing, so that a mistake in the arguments is a document too.
  const bool json = std::ranges::count(words, std::string_view("--json")) > 0;
  try {
    if (words.size() > 1 && words[1] == kConfineCommand) become_confined(words.subspan(2));
    const Arguments arguments = parse_arguments(static_cast<int>(words.size()), words.data());
    if (arguments.command == nullptr) return Exit::Done;
    configure_logging(log_level(arguments, LogLevel::Warning), false);
    return arguments.command(arguments);
  } catch (const std::exception& error) {
    return fail(error, json);
  }
}

}  // namespace

int run_command_line(int count, char** words) try {
  Exit status = main_with({words, static_cast<size_t>(count)});
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    std::perror("error: cannot write the output");
    status = Exit::Failed;
  }
  return static_cast<int>(status);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return static_cast<int>(Exit::Failed);
}

}  // namespace tuneyard::cli
