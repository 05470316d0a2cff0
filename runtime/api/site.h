// Where a call's work is done: this machine's device, and the caches and the fleet that serve it.
#pragma once

#include "ir/analysis.h"
#include "kernels/local_device.h"
#include "kernels/toolchain.h"
#include "runtime/client.h"
#include "runtime/finder.h"
#include "tuneyard/tensors.h"

namespace tuneyard::tc {

/// Without its `compiler`. Throws Error.
LocalDevice device_at(DLDevice place);

/// Throws Error.
struct Site {
  Site(const Settings& settings, DLDevice place);

  Key key_of(const Analysis& analysis) const { return Key::of(analysis, device, Timing::Warm); }
  /// A job for the hardware class of `device`.
  JobRequest request_for(const Workload& workload, int level) const;

  ClientSettings client;
  std::shared_ptr<Finder> finder;  ///< Shared by the calls that have the same settings.
  LocalDevice device;
  std::shared_ptr<const Toolchain> toolchain;
};

/// As `run_job`. If the watcher has ended it, `was_stopped` is set, and there may be no answer.
std::vector<Answer> run_watched(const ClientSettings& client, const JobRequest& request,
                                const Watcher& watcher, bool& was_stopped);

}  // namespace tuneyard::tc
