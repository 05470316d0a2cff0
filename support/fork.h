// A forked child has its parent's memory, but neither its threads nor a sound state of its locks.
#pragma once

#include <atomic>

namespace tuneyard {

/// How many forks lie between this process and the one that loaded this code.
int fork_depth();

/// This process's own `State`. A forked child makes a new one, and none is ever destroyed.
template <typename State>
State& of_this_process() {
  struct Owned {
    int depth = fork_depth();
    State state;
  };
  static std::atomic<Owned*> latest = nullptr;
  Owned* known = latest;
  if (known != nullptr && known->depth == fork_depth()) return known->state;
  auto* made = new Owned;
  if (latest.compare_exchange_strong(known, made)) return made->state;
  delete made;
  return of_this_process<State>();
}

}  // namespace tuneyard
