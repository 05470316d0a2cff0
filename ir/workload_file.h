#pragma once

#include "ir/workload.h"
#include "support/files.h"

namespace tuneyard {

/// A template if the name ends in .toml, or in .json for T1, with all the files that it needs. A
/// graph for .pt2, as `graph::read_export` gives it. Else a kernel. Throws InputError.
Workload read_workload(const Path& path);

}  // namespace tuneyard
