// What `gpu-report --record` keeps of a GPU. docs/gpus.md describes the folder.
#pragma once

#include <map>
#include <string>

#include "ir/analysis.h"
#include "support/files.h"
#include "tunable/hardware.h"

namespace tuneyard::conformance {

/// The contents of its record.json.
struct Record {
  HardwareClass hardware;
  std::string compiler;
  std::string driver;
  std::vector<std::string> commands;
  /// By name. The schedules of each are in NAME.csv.
  std::map<std::string, Workload> workloads;

  /// Throws InputError.
  static Record read(const Path& folder);
  void write(const Path& folder) const;
};

}  // namespace tuneyard::conformance
