// What --options means.
#pragma once

#include <string>

#include "runtime/finder.h"
#include "tools/cli/arguments.h"

namespace tuneyard::cli {

struct OptionChoice {
  Point point;
  /// "cached", "stale", "unconfirmed", "adapted", "default", "naive", "random" or "given".
  std::string origin;
  Tier tier = Tier::None;  ///< Where a cached one was found.
};

/// From a JSON object, or a file with one. Throws InputError.
Options given_options(const std::string& text);

/// Whether --options asks the cache.
bool looks_up(const Arguments& arguments);

/// Throws InputError.
OptionChoice choose_options(const Arguments& arguments, Finder& finder, const Analysis& analysis,
                            const Device& device, const Space& space);

}  // namespace tuneyard::cli
