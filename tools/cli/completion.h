// Shell completion. The scripts in completions/ ask the program, so they never fall behind it.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace tuneyard::cli {

/// What the scripts run, with the words up to the cursor.
inline constexpr std::string_view kCompleteCommand = "__complete";

/// The usual values of the options that have some.
using Suggestions = std::map<const CLI::Option*, std::vector<std::string>>;

/// Those of its commands that its help lists.
std::vector<std::string> commands_of(const CLI::App& app);

/// What the last of `words` may become. With nothing, the shell offers files.
std::vector<std::string> completions_of(std::span<const char* const> words, const CLI::App& program,
                                        const Suggestions& suggestions);

}  // namespace tuneyard::cli
