// How a worker confines others' code on this machine, and whether it can.
#pragma once

#include <optional>
#include <vector>

#include "ir/workload.h"
#include "kernels/local_device.h"
#include "support/confinement.h"

namespace tuneyard {

struct ConfinementPolicy {
  std::optional<Confinement> confinement;
  bool serves_one_user = false;  ///< Then only what was imported is others' code.

  /// Null if `workload` runs as the worker's user.
  const Confinement* of(const Workload& workload) const {
    const bool is_others = workload.is_users_code() && (!serves_one_user || workload.is_imported);
    return confinement && is_others ? &*confinement : nullptr;
  }
};

/// What the compilers of `devices` need. `program` is the tuneyard executable.
Confinement confinement_for(const std::vector<LocalDevice>& devices, const std::string& program);

/// These add what a sandbox needs besides.
void add_gpu_drivers(Confinement& confinement);
void add_libtorch(Confinement& confinement, const Path& root);

/// Opens the devices of a back end in confinement. Throws Error with what is in the way.
void try_confinement(Confinement confinement, const std::string& backend);

}  // namespace tuneyard
