// What the API's calls make of their settings: this machine's device, the caches and the fleet that
// serve it, what to do on a miss, and how a search is watched.
#pragma once

#include <string>

#include "ir/analysis.h"
#include "kernels/local_device.h"
#include "kernels/toolchain.h"
#include "runtime/client/jobs.h"
#include "runtime/client/settings.h"
#include "runtime/client/winner_finder.h"
#include "support/error.h"
#include "tuneyard/api.h"
#include "tuneyard/tensors.h"

namespace tuneyard::tc {

/// Without its `compiler`. Throws Error.
LocalDevice device_at(DLDevice place);

/// For a call that compiles nothing here. Throws Error.
struct LookupContext {
  LookupContext(const Settings& settings, DLDevice place);

  /// A job for the hardware class of `device`.
  JobRequest request_for(const Workload& workload, int level) const;

  ClientSettings client;
  std::shared_ptr<WinnerFinder> finder;  ///< Shared by the calls that have the same settings.
  LocalDevice device;
};

/// Its device has a compiler.
struct CallContext : LookupContext {
  CallContext(const Settings& settings, DLDevice place);

  Key key_of(const Analysis& analysis) const { return Key::of(analysis, device, Timing::Warm); }

  std::shared_ptr<const Toolchain> toolchain;
};

/// As `run_job`. If the watcher has ended it, `was_stopped` is set, and there may be no answer.
std::vector<Answer> run_watched(const ClientSettings& client, const JobRequest& request,
                                const Watcher& watcher, bool& was_stopped);

/// `on_cache_miss`, as given or from the environment; empty for the default. "nearest" comes back
/// as "background", since compiled code already adapts a nearby winner. Throws InputError.
std::string policy_of(const Settings& settings);

}  // namespace tuneyard::tc
