#include <map>

#include "tools/cli/arguments.h"
#include "tools/cli/output.h"

namespace tuneyard::cli {
namespace {

const std::map<std::string, std::string_view>& scripts() {
  static const std::map<std::string, std::string_view> by_shell{
#include "embedded/completions.inc"
  };
  return by_shell;
}

std::vector<std::string> shell_names() {
  std::vector<std::string> names;
  for (const auto& [name, script] : scripts()) names.push_back(name);
  return names;
}

struct CompletionArguments : CommonArguments {
  Text shell = parser.text("shell", "SHELL", "The shell to complete in",
                           {.required = true, .choices = shell_names()});
};

Exit completion(const CompletionArguments& arguments) {
  write_bytes(scripts().at(arguments.shell));
  return Exit::Done;
}

}  // namespace

void add_completion(const Parser& parser) {
  parser.command("completion", completion, "Print a script that completes commands",
                 "tuneyard completion fish | source\n"
                 "source <(tuneyard completion bash)");
}

}  // namespace tuneyard::cli
