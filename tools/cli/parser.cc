#include "tools/cli/parser.h"

#include <CLI/CLI.hpp>

#include "support/error.h"
#include "support/text.h"
#include "support/version.h"
#include "tools/cli/output.h"

namespace tuneyard::cli {
namespace {

/// The scripts in completions/ run this with the words up to the cursor, so they never fall behind.
constexpr std::string_view kCompleteCommand = "__complete";

using Suggestions = std::map<const CLI::Option*, std::vector<std::string>>;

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

/// Those that its help lists.
std::vector<std::string> commands_of(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* each : app.get_subcommands({})) {
    if (!each->get_group().empty()) names.push_back(each->get_name());
  }
  return names;
}

/// What the last of `words` may become. With nothing, the shell offers files.
std::vector<std::string> completions_of(std::span<char*> words, const CLI::App& program,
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

std::string path_of(const CLI::App& app) {
  return (app.get_parent() != nullptr ? path_of(*app.get_parent()) + " " : "") + app.get_name();
}

const CLI::App& chosen_in(const CLI::App& app) {
  return app.get_subcommands().empty() ? app : chosen_in(*app.get_subcommands()[0]);
}

}  // namespace

struct Parser::Program {
  /// An argument uses one of these.
  struct Value {
    std::string text;
    std::optional<std::string> optional_text;
    std::vector<std::string> list;
    bool flag = false;
  };

  Value& value_of(const CLI::App* command, const char* name) {
    return values[{values.contains({&app, name}) ? &app : command, name}];
  }

  CLI::App app;
  std::map<std::pair<const CLI::App*, std::string>, Value> values;
  Suggestions suggestions;
  std::function<Exit()> action;
};

Text Parser::text(const char* name, const char* kind, const std::string& help,
                  const TextTraits& traits) const {
  std::string& value = program_->value_of(app_, name).text;
  value = traits.initial;
  CLI::Option* option = app_->add_option(name, value, help);
  option->type_name(kind)->capture_default_str()->required(traits.required);
  if (!traits.choices.empty()) option->check(CLI::IsMember(traits.choices));
  program_->suggestions[option] = traits.choices.empty() ? traits.suggestions : traits.choices;
  return value;
}

OptionalText Parser::optional_text(const char* name, const char* kind, const char* help) const {
  std::optional<std::string>& value = program_->value_of(app_, name).optional_text;
  const auto set = [&value](const std::string& given) { value = given; };
  app_->add_option_function<std::string>(name, set, help)->type_name(kind);
  return value;
}

List Parser::list(const char* name, const char* kind, const char* help, bool greedy) const {
  std::vector<std::string>& values = program_->value_of(app_, name).list;
  app_->add_option(name, values, help)->type_name(kind)->allow_extra_args(greedy);
  return values;
}

Flag Parser::flag(const char* name, const char* help, const char* excludes) const {
  bool& value = program_->value_of(app_, name).flag;
  CLI::Option* option = app_->add_flag_callback(name, [&value] { value = true; }, help);
  if (*help == 0) option->group("");
  if (excludes != nullptr) option->excludes(excludes);
  return value;
}

Parser Parser::group(const char* name, const char* summary, const char* examples) const {
  CLI::App& app = *app_->add_subcommand(name, summary);
  if (*summary == 0) app.group("");
  if (*examples != 0) app.footer("Examples:\n  " + replace_all(examples, "\n", "\n  "));
  return {*program_, app};
}

void Parser::set_action(std::function<Exit()> action) const {
  app_->callback([program = program_, action = std::move(action)] { program->action = action; });
}

Exit Parser::run_program(std::span<char*> words, const char* summary, const char* footer,
                         Declare declare) {
  Program program{CLI::App(summary, "tuneyard")};
  CLI::App& app = program.app;
  app.set_version_flag("--version", "tuneyard " + std::string(version()));
  app.require_subcommand(0, 1)->footer(footer);
  const std::function<void()> prepare = declare({program, app});
  if (words.size() > 1 && words[1] == kCompleteCommand) {
    for (const std::string& each : completions_of(words.subspan(2), app, program.suggestions))
      say(each);
    return Exit::Done;
  }
  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Exit::Done;
  } catch (const CLI::ParseError& error) {
    const CLI::App& chosen = chosen_in(app);
    if (!commands_of(chosen).empty() && !chosen.remaining().empty()) {
      const std::string word = chosen.remaining()[0];
      throw InputError("'{}' is not a command; there are {}{}", word, join(commands_of(chosen)),
                       suggest(word, commands_of(chosen)));
    }
    throw InputError("{}; see '{} --help'", error.what(), path_of(chosen));
  }
  if (!program.action) {
    throw InputError("name a command: {}; see '{} --help'", join(commands_of(chosen_in(app))),
                     path_of(chosen_in(app)));
  }
  prepare();
  return program.action();
}

}  // namespace tuneyard::cli
