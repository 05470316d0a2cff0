// What --options means.
#pragma once

#include <string>

#include "runtime/client/winner_finder.h"
#include "tools/cli/arguments.h"

namespace tuneyard::cli {

struct OptionArguments {
  Parser parser;
  Text options = parser.text(
      "--options", "O", "best, nearest, default, naive, random:SEED, a JSON file or a JSON object",
      {.initial = "best"});
  Text lookup_timeout =
      parser.text("--lookup-timeout", "T", "How long best waits for Redis and the coordinator",
                  {.initial = "2s"});
  Text timing = add_timing(parser);

  /// Whether --options asks the cache.
  bool looks_up() const { return options == "best" || options == "nearest"; }
};

struct OptionChoice {
  Point point;
  /// "cached", "stale", "unconfirmed", "adapted", "default", "naive", "random" or "given".
  std::string origin;
  Tier tier = Tier::None;  ///< Where a cached one was found.
  std::optional<WinnerRecord> record;
};

/// From a JSON object, or a file with one. Throws InputError.
Options given_options(const std::string& text);

/// With the timeout of `lookup`. Throws InputError.
ClientSettings client_settings(const CommonArguments& arguments, const OptionArguments& lookup);

/// Throws InputError.
OptionChoice choose_options(const OptionArguments& arguments, const ClientSettings& settings,
                            WinnerFinder& finder, const Tunable& tunable, const Device& device,
                            const Space& space);

}  // namespace tuneyard::cli
