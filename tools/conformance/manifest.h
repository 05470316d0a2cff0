#pragma once

#include <string>
#include <vector>

#include "ir/workload.h"
#include "support/files.h"

namespace tuneyard::conformance {

struct NamedWorkload {
  std::string name;
  Workload workload;
};

/// The workloads of a file such as examples/suite/workloads.toml. Throws InputError.
std::vector<NamedWorkload> read_manifest(const Path& path);

}  // namespace tuneyard::conformance
