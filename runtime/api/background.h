#pragma once

#include <functional>

namespace tuneyard::tc {

/// Calls `attempt` on a thread of its own, at once and then ever more rarely, until it returns true
/// or throws, which is logged. A process that ends waits for the calls that are under way.
void keep_trying(std::function<bool()> attempt);

}  // namespace tuneyard::tc
