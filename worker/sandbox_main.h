#pragma once

namespace tuneyard {

/// The main function of a sandbox process: serves the requests that arrive at kChannelDescriptor
/// until that is closed.
int run_sandbox();

}  // namespace tuneyard
