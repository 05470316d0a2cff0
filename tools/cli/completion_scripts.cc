#include <map>

#include "tools/cli/commands.h"
#include "tools/cli/output.h"

namespace tuneyard::cli {
namespace {

const std::map<std::string, std::string_view>& scripts() {
  static const std::map<std::string, std::string_view> by_shell{
#include "embedded/completions.inc"
  };
  return by_shell;
}

}  // namespace

std::vector<std::string> shell_names() {
  std::vector<std::string> names;
  for (const auto& [name, script] : scripts()) names.push_back(name);
  return names;
}

Exit completion(const Arguments& arguments) {
  write_bytes(scripts().at(arguments.shell));
  return Exit::Done;
}

}  // namespace tuneyard::cli
