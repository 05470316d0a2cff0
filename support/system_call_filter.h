#pragma once

namespace tuneyard {

/// From now on, this process and its children can compute, start programs and use the files that
/// they can open. They cannot connect to anything, reach another process, change a file's
/// attributes, or leave their process group. It must have one thread. Throws Error.
void filter_system_calls(bool uses_gpu);

}  // namespace tuneyard
