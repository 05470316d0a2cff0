// A worker for this machine: its devices, and how it confines others' code, if it can.
#pragma once

#include <optional>
#include <vector>

#include "kernels/local_device.h"
#include "worker/worker.h"

namespace tuneyard {

struct LocalWorker {
  std::string device = "all";
  std::vector<std::string> labels;
  bool confines = true;          ///< Or else users' code runs as its user.
  bool serves_one_user = false;  ///< Then it confines only what was imported.
  std::vector<Path> readable;    ///< By that code, besides what compilers and drivers need.
  std::vector<Path> secrets;     ///< Never by it.

  /// Sets the devices, the compilers and the confinement. Throws Error if it cannot run trials.
  void equip(WorkerSettings& settings) const;
};

/// Notes in `device` which of this machine's headers `tunable` includes, as a local worker would.
/// That is left open if the device has no compiler here.
void find_headers(const Tunable& tunable, Device& device);

/// What the compilers of `devices` need. `program` is the tuneyard executable.
Confinement confinement_for(const std::vector<LocalDevice>& devices, const std::string& program);

/// Opens the devices of a back end in confinement. Throws Error with what is in the way.
void try_confinement(Confinement confinement, const std::string& backend);

}  // namespace tuneyard
