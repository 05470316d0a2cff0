#pragma once

namespace tuneyard::cli {

/// The whole of the `tuneyard` command. Returns its exit status.
int run_command_line(int count, char** words);

}  // namespace tuneyard::cli
