// What --target means.
#pragma once

#include <string>

#include "ir/analysis.h"
#include "tools/cli/parser.h"
#include "tunable/hardware.h"

namespace tuneyard::cli {

struct Target {
  HardwareClass hardware;
  /// If it is only a typical GPU, a selector for those whose winners it can stand for.
  std::string stands_for;
};

Text add_target(const Parser& parser);

/// With no name, the first of this machine's devices among `backends`, else a typical one. Throws
/// InputError.
Target target_for(const std::string& name, const Backends& backends);

}  // namespace tuneyard::cli
