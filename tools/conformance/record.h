// What `gpu-report --record` keeps of a GPU. docs/gpus.md describes the folder.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/analysis.h"
#include "kernels/local_device.h"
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

// Its outputs.json has what the GPU's matrix instructions, functions, operators and casts give for
// fixed inputs. A real one's record is a test of the emulator.

/// Writes outputs.json into a record's folder. `program` is the tuneyard executable. Throws Error.
void record_outputs(const Path& folder, const LocalDevice& device, const std::string& program);

struct OutputComparison {
  int64_t values = 0;
  std::vector<std::string> differences;  ///< A line for each output that has any.
};

/// Runs the recorded cases on `device`. Functions must agree within the language's bounds, and all
/// else bit for bit, apart from the payloads of NaNs. Throws InputError for a damaged record.
OutputComparison compare_outputs(const Path& folder, const LocalDevice& device,
                                 const std::string& program);

}  // namespace tuneyard::conformance
