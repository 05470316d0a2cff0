#include "support/fork.h"

#include <pthread.h>

namespace tuneyard {
namespace {

int depth = 0;
[[maybe_unused]] const int kWatching = pthread_atfork(nullptr, nullptr, [] { ++depth; });

}  // namespace

int fork_depth() { return depth; }

}  // namespace tuneyard
