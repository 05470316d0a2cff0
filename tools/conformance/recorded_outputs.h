// What a GPU's matrix instructions, functions, operators and casts give for fixed inputs. A real
// one's record is a test of the emulator.
#pragma once

#include <string>
#include <vector>

#include "kernels/local_device.h"

namespace tuneyard::conformance {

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
