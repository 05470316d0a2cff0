#pragma once

#include <functional>

#include "protocol/messages.h"
#include "tools/cli/arguments.h"

namespace tuneyard::cli {

/// Shows a job's progress on stderr: as one live line on a terminal, which goes when the function
/// does, and else a line now and then. Empty if the user asked for quiet.
std::function<void(const message::Progress&)> progress_display(const Arguments& arguments);

}  // namespace tuneyard::cli
