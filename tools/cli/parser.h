// How a command declares its arguments: as the members of a struct, in the order of its help. Each
// is a reference to a value that is set before the command runs. keygen.cc is a short example.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace CLI {
class App;
}  // namespace CLI

namespace tuneyard::cli {

enum class Exit { Done = 0, Failed = 1, BadInput = 2, Miss = 3 };

using Text = const std::string&;
using OptionalText = const std::optional<std::string>&;
using List = const std::vector<std::string>&;
using Flag = const bool&;

struct TextTraits {
  std::string initial;
  bool required = false;
  std::vector<std::string> choices;      ///< Any other value is refused.
  std::vector<std::string> suggestions;  ///< For completion, if other values are allowed too.
};

/// A handle to the program, or to one of its commands. An argument whose name has no dash is
/// positional. One that the program has too shares its value, so it may come before the command.
class Parser {
 public:
  Text text(const char* name, const char* kind, const std::string& help,
            const TextTraits& traits = {}) const;
  OptionalText optional_text(const char* name, const char* kind, const char* help) const;
  /// May be given several times. If `greedy`, it takes all the words that follow it.
  List list(const char* name, const char* kind, const char* help, bool greedy = false) const;
  /// With no help, it is hidden.
  Flag flag(const char* name, const char* help = "", const char* excludes = nullptr) const;

  /// `Arguments` starts with a Parser, or with a base that does. With no summary, it is hidden.
  template <typename Arguments>
  void command(const char* name, Exit (*run)(const Arguments&), const char* summary = "",
               const char* examples = "") const {
    const Parser parser = group(name, summary, examples);
    parser.set_action([run, arguments = Arguments{{parser}}] { return run(arguments); });
  }
  /// A command that only has further commands.
  Parser group(const char* name, const char* summary, const char* examples) const;

  /// Declares the program's commands, and returns what to do before whichever is chosen.
  using Declare = std::function<void()> (*)(const Parser& program);
  /// Runs the command that `words` name, or prints help, the version or completions. Throws
  /// InputError.
  static Exit run_program(std::span<char*> words, const char* summary, const char* footer,
                          Declare declare);

 private:
  struct Program;

  Parser(Program& program, CLI::App& app) : program_(&program), app_(&app) {}
  void set_action(std::function<Exit()> action) const;

  Program* program_;
  CLI::App* app_;
};

}  // namespace tuneyard::cli
