// What a sweep is to tune. docs/sweeps.md describes the file.
#pragma once

#include <string>
#include <vector>

#include "cache/reader.h"
#include "support/files.h"
#include "tunable/tunable.h"

namespace tuneyard {

/// One workload, with one value for each size.
struct SweepCase {
  struct Stage {
    Budget budget;
    std::string device = "all";  ///< Other hardware passes it over.
  };

  std::string name;
  Workload workload;
  Timing timing = Timing::Warm;
  std::vector<std::string> devices{"all"};  ///< Each must match a class that is online.
  std::vector<std::string> optional_devices;
  bool gpu_only = false;
  std::vector<Stage> stages;  ///< With none, any confirmed winner will do.
  std::string strategy;
  uint64_t seed = 0;
  double tolerance = Audit{}.tolerance;
  Backends backends;

  bool runs_on(const HardwareClass& hardware) const {
    return backends.has(hardware.backend) && (!gpu_only || hardware.is_gpu());
  }
};

/// Every workload is checked. Throws InputError, with the line.
std::vector<SweepCase> read_manifest(const Path& path);

/// A case for each workload that has had a winner on any hardware.
std::vector<SweepCase> known_cases(const CacheReader& reader);

/// From text such as "5%". Throws InputError.
double parse_tolerance(std::string_view text);

}  // namespace tuneyard
