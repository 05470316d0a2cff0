#include "tools/cli/completion.h"

#include <CLI/CLI.hpp>

namespace tuneyard::cli {
namespace {

std::vector<std::string> flags_of(const CLI::App& app) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty()) continue;
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  return flags;
}

const CLI::Option* first_positional(const CLI::App& app) {
  const auto found =
      app.get_options([](const CLI::Option* each) { return each->get_positional(); });
  return found.empty() ? nullptr : found[0];
}

}  // namespace

std::vector<std::string> commands_of(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* each : app.get_subcommands({})) {
    if (!each->get_group().empty()) names.push_back(each->get_name());
  }
  return names;
}

std::vector<std::string> completions_of(std::span<const char* const> words, const CLI::App& program,
                                        const Suggestions& suggestions) {
  if (words.empty()) return {};
  const CLI::App* app = &program;
  const CLI::Option* waiting = nullptr;  // For its value.
  for (const std::string word : words.first(words.size() - 1)) {
    if (waiting != nullptr) {
      // Bash makes three words of --flag=value.
      if (word != "=") waiting = nullptr;
    } else if (word.starts_with('-')) {
      const CLI::Option* option = app->get_option_no_throw(word);
      if (option != nullptr && option->get_items_expected_min() > 0) waiting = option;
    } else {
      for (const CLI::App* command : app->get_subcommands({})) {
        if (command->get_name() == word) app = command;
      }
    }
  }
  std::string_view start = words.back();
  if (waiting != nullptr && start == "=") start = "";
  std::vector<std::string> offered;
  if (const size_t sign = start.find('='); waiting == nullptr && sign != std::string::npos) {
    // The other shells leave it whole.
    const std::string flag(start.substr(0, sign));
    const auto found = suggestions.find(app->get_option_no_throw(flag));
    if (found == suggestions.end()) return {};
    for (const std::string& each : found->second) offered.push_back(flag + "=" + each);
  } else if (waiting == nullptr) {
    offered = start.starts_with('-') ? flags_of(*app) : commands_of(*app);
  }
  if (offered.empty()) {
    const auto found = suggestions.find(waiting != nullptr ? waiting : first_positional(*app));
    if (found != suggestions.end()) offered = found->second;
  }
  std::erase_if(offered, [&](const std::string& each) { return !each.starts_with(start); });
  return offered;
}

}  // namespace tuneyard::cli
