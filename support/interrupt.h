#pragma once

namespace tuneyard {

/// From the first call on, SIGINT and SIGTERM make the returned descriptor readable instead of
/// ending the process. A second signal ends it at once. For main programs only.
int catch_interrupts();

/// Whether the latest signal that was caught is SIGTERM, which asks for an orderly end.
bool was_terminated();

}  // namespace tuneyard
